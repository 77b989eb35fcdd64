// Times kernels for a plan's `format: bench`. Run by hand, the same program prints a table.
//
//   namespace bench = benchplan::bench;
//   bench::time("dot", [&] { return dot(x, y); }, bench::Time().param("n", n).flops(2.0 * n));
//   bench::time("sort", sort, bench::Time().setup(random_numbers).reference(simple_sort));
//   bench::value("allocations", count, bench::Value().unit("count").lower_is_better());
//   bench::output("y", y, bench::Output().param("n", n).reference(exact_y));
//   bench::check("deterministic", first == second);
//
// This one file needs only C++17 and POSIX, so it can be copied into any build.
// docs/benchmarks.md describes it.

#ifndef BENCHPLAN_BENCH_H_
#define BENCHPLAN_BENCH_H_

#if __cplusplus < 201703L
#error "benchplan/bench.h needs C++17: add -std=c++17 to the target's copts"
#endif

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iomanip>
#include <iterator>
#include <limits>
#include <locale>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace benchplan::bench {

// Makes the compiler compute `value`, and finish its writes to memory.
template <typename T>
inline void do_not_optimize(const T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

namespace detail {

// ---- Text, whatever the locale ----

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

// The fewest digits that read back as the same number, so that 0.1f is "0.1".
template <typename Float>
std::string shortest(Float number) {
  for (int digits = std::numeric_limits<Float>::digits10;; ++digits) {
    const std::string written = text(std::setprecision(digits), number);
    std::istringstream in(written);
    in.imbue(std::locale::classic());
    Float read = 0;
    in >> read;
    if (read == number || digits >= std::numeric_limits<Float>::max_digits10) return written;
  }
}

template <typename T>
std::string param_text(const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    return shortest(value);
  } else if constexpr (std::is_same_v<T, std::int8_t> || std::is_same_v<T, std::uint8_t>) {
    return text(int{value});
  } else {
    return text(std::boolalpha, value);
  }
}

inline std::string json(const std::string& raw) {
  std::string out = "\"";
  for (const char character : raw) {
    const int code = static_cast<unsigned char>(character);
    if (code < 0x20 || character == '"' || character == '\\') {
      out += text("\\u", std::hex, std::setfill('0'), std::setw(4), code);
    } else {
      out += character;
    }
  }
  return out + '"';
}

// By its bits, as -ffast-math makes std::isfinite always true.
inline bool is_finite(double number) {
  std::uint64_t bits = 0;
  std::copy_n(reinterpret_cast<const char*>(&number), sizeof bits, reinterpret_cast<char*>(&bits));
  do_not_optimize(bits);
  return (bits >> 52 & 0x7ff) != 0x7ff;
}

inline std::string json(double number) { return shortest(number); }

// A mapping that keeps its order.
template <typename T>
using Fields = std::vector<std::pair<std::string, T>>;

template <typename T>
void set(Fields<T>& fields, const std::string& key, T value) {
  for (auto& field : fields) {
    if (field.first == key) {
      field.second = std::move(value);
      return;
    }
  }
  fields.emplace_back(key, std::move(value));
}

template <typename T>
std::string json(const Fields<T>& fields) {
  std::string out;
  for (const auto& field : fields) {
    out += (out.empty() ? "" : ", ") + json(field.first) + ": " + json(field.second);
  }
  return '{' + out + '}';
}

// ---- What is measured ----

struct Series {
  std::string name;
  Fields<std::string> params;
};

inline Series series(const std::string& name, const Fields<std::string>& params) {
  if (name.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw std::invalid_argument("the first argument must be the name of a series");
  }
  return {name, params};
}

// The answer to one order. docs/formats.md explains each field, under `ran`.
struct Batch {
  double seconds = 0, wall = 0, lead = 0, waited = 0;
  const char* arguments = "none";
  double host = 0, device = 0;
  bool whole = false;

  double best_seconds() const { return whole ? device : seconds; }
};

// Times calls one by one, in place of the host's clock. benchplan/cuda.h has one.
class DeviceClock {
 public:
  virtual ~DeviceClock() = default;
  virtual void start_batch() = 0;
  virtual double time(const std::function<void()>& call) = 0;
  // Adds its figures to a batch of the last `calls`. `run_again`, if given, makes as many by `time`.
  virtual void complete(Batch& batch, std::int64_t calls,
                        const std::function<double()>& run_again) = 0;
};

// Takes how many calls to make untimed, how many to time, and which of those to check, or 0.
using Run = std::function<Batch(std::int64_t, std::int64_t, std::int64_t)>;

// ---- With a runner: docs/formats.md ----

inline const char* pipe_folder() { return std::getenv("BENCHPLAN_BENCH"); }

// Which of the processes that time in step this one is, and how many they are.
inline std::pair<int, int> own_rank() {
  const char* const chosen = std::getenv("BENCHPLAN_RANKS");
  if (chosen && std::string(chosen) == "1") return {0, 1};
  for (const auto& names : {std::pair("RANK", "WORLD_SIZE"),
                            std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                            std::pair("PMI_RANK", "PMI_SIZE")}) {
    const char *const rank = std::getenv(names.first), *const ranks = std::getenv(names.second);
    if (rank && ranks) return {std::atoi(rank), std::atoi(ranks)};
  }
  return {0, 1};
}

inline std::string own_orders() {
  return own_rank().first == 0 ? "orders" : text("orders-", own_rank().first);
}

// The runner gives this variable another length in each pair of launches. The copy shifts what is
// allocated after it, so that no build keeps one lucky or unlucky alignment of its data.
inline const std::string heap_padding = [] {
  const char* const padding = std::getenv("BENCHPLAN_PADDING");
  return padding ? padding : "";
}();

// Threads take turns. A function that itself calls `time` gets through, for the runner to refuse.
inline std::recursive_mutex& timing_lock() {
  static std::recursive_mutex lock;
  return lock;
}

template <typename Call>
auto uninterrupted(const char* what, Call call) {
  for (;;) {
    const auto result = call();
    if (result >= 0) return result;
    const int error = errno;
    if (error != EINTR) {
      throw std::system_error(error, std::generic_category(), text("BENCHPLAN_BENCH: ", what));
    }
  }
}

inline int open_pipe(const char* name, int flags) {
  const std::string path = text(pipe_folder(), '/', name);
  return uninterrupted(path.c_str(), [&] { return ::open(path.c_str(), flags | O_CLOEXEC); });
}

inline void write_all(int file, const char* what, const void* data, std::size_t size) {
  const char* const bytes = static_cast<const char*>(data);
  for (std::size_t sent = 0; sent < size;) {
    sent += static_cast<std::size_t>(
        uninterrupted(what, [&] { return ::write(file, bytes + sent, size - sent); }));
  }
}

inline void send(const char* kind, const std::string& fields) {
  static const int messages = open_pipe("messages", O_WRONLY);
  static std::mutex writing;  // A long line takes several writes.
  const std::lock_guard<std::mutex> guard(writing);
  const std::string line =
      text(R"({"protocol": 1, "kind": ")", kind, R"(", "pid": )", ::getpid(),
           R"(, "rank": )", own_rank().first, ", ", fields, "}\n");
  write_all(messages, "messages", line.data(), line.size());
}

// No order follows another before it is answered, so this never reads too far.
inline std::string receive() {
  static const int orders = open_pipe(own_orders().c_str(), O_RDONLY);
  std::string line;
  while (line.empty() || line.back() != '\n') {
    char buffer[256];
    const auto size =
        uninterrupted("orders", [&] { return ::read(orders, buffer, sizeof buffer); });
    if (size == 0) throw std::runtime_error("BENCHPLAN_BENCH: the runner has gone");
    line.append(buffer, static_cast<std::size_t>(size));
  }
  return line;
}

inline std::string json(const Series& series) {
  return R"("name": )" + json(series.name) + R"(, "params": )" + json(series.params);
}

// The program may catch what the function throws, and go on.
inline Batch run_or_report(const Run& run, std::int64_t untimed, std::int64_t timed,
                           std::int64_t checked) {
  try {
    return run(untimed, timed, checked);
  } catch (const std::exception& error) {
    send("failed", R"("error": )" + json(std::string(error.what()).substr(0, 1000)));
    throw;
  } catch (...) {
    send("failed", R"("error": "it threw something other than a std::exception")");
    throw;
  }
}

inline double time_for_runner(const Series& series, const Fields<double>& work, const Run& run,
                              bool has_reference) {
  ::mkfifo(text(pipe_folder(), '/', own_orders()).c_str(), 0600);
  send("time", text(json(series), R"(, "work": )", json(work), R"(, "reference": )",
                    has_reference ? "true" : "false", R"(, "ranks": )", own_rank().second));
  for (;;) {
    std::istringstream order(receive());
    order.imbue(std::locale::classic());
    std::string word;
    double seconds = 0;
    std::int64_t untimed = 0, timed = 0, checked = 0;
    order >> word;
    if (word == "done" && order >> seconds) return seconds;
    if (word != "run" || !(order >> untimed >> timed)) {
      throw std::runtime_error("BENCHPLAN_BENCH: unknown order " + order.str());
    }
    order >> checked;
    const Batch batch = run_or_report(run, untimed, timed, checked);
    send("ran", text(std::setprecision(17), R"("seconds": )", batch.seconds, R"(, "wall": )",
                     batch.wall, R"(, "lead": )", batch.lead, R"(, "waited": )", batch.waited,
                     R"(, "arguments": ")", batch.arguments, R"(", "host": )", batch.host,
                     R"(, "device": )", batch.device, R"(, "whole": )", std::boolalpha,
                     batch.whole));
  }
}

// ---- By hand: the pacing of benchplan/bench/_pacing.py, which explains these numbers ----

inline constexpr double kBatchSeconds = 0.0005, kMostCalls = 1e7;
inline constexpr double kFirstWindowSeconds = 0.01, kLongestWarmUpSeconds = 2.0, kStable = 0.02;
inline constexpr std::size_t kSamples = 40, kFewestSamples = 5;
inline constexpr double kSamplingSeconds = 1.0;

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

// Runs batches until they stop getting faster. Returns how many calls make one.
inline double warm_up(const Run& run) {
  double calls = 1, spent = 0, before = std::numeric_limits<double>::max();
  for (double window = kFirstWindowSeconds;; window *= 2) {
    std::vector<double> times;
    for (const double end = spent + window; spent < end || times.empty();) {
      const Batch batch = run(0, std::llround(calls), 0);
      spent += batch.wall > 0 ? batch.wall : kBatchSeconds;
      if (batch.wall < kBatchSeconds / 2 && calls < kMostCalls) {
        const double growth = kBatchSeconds / std::max(batch.wall, kBatchSeconds / 10);
        calls = std::min(std::round(calls * growth), kMostCalls);
      } else {
        times.push_back(batch.best_seconds() / calls);
      }
    }
    const double now = median(times);
    if (now >= before * (1 - kStable) || spent >= kLongestWarmUpSeconds) return calls;
    before = now;
  }
}

inline std::vector<double> sample_alone(const Run& run, double calls) {
  std::vector<double> samples;
  for (double spent = 0; samples.size() < (spent < kSamplingSeconds ? kSamples : kFewestSamples);) {
    const Batch batch = run(0, std::llround(calls), 0);
    samples.push_back(batch.best_seconds() / calls);
    spent += batch.wall;
  }
  return samples;
}

inline std::string duration(double seconds) {
  const char* const units[] = {" s", " ms", " us", " ns"};
  std::size_t unit = 0;
  for (; seconds < 1 && unit < 3; ++unit) seconds *= 1000;
  return text(std::setprecision(4), seconds, units[unit]);
}

inline std::string title(const Series& series) {
  std::string details;
  for (const auto& param : series.params) {
    details += (details.empty() ? "" : ", ") + param.first + '=' + param.second;
  }
  return details.empty() ? series.name : series.name + " [" + details + ']';
}

inline std::string rates(const Fields<double>& work, double seconds) {
  std::string out;
  for (const auto& [kind, amount] : work) {
    const char* unit = kind == "flops" ? " GFLOP/s" : kind == "bytes" ? " GB/s" : " items/s";
    const double size = kind == "items" ? 1 : 1e9;
    if (seconds > 0) out += text("  ", std::setprecision(4), amount / size / seconds, unit);
  }
  return out;
}

inline void print_row(const std::string& middle, const std::string& spread,
                      const std::string& first, const std::string& name) {
  constexpr char kRow[] = "%12s  %7s  %10s  %s\n";
  [[maybe_unused]] static const int heading =
      std::printf(kRow, "median", "spread", "first call", "series");
  std::printf(kRow, middle.c_str(), spread.c_str(), first.c_str(), name.c_str());
  std::fflush(stdout);
}

inline double time_by_hand(const Series& series, const Fields<double>& work, const Run& run) {
  const double first = run(0, 1, 0).seconds;
  std::vector<double> samples = sample_alone(run, warm_up(run));
  const double seconds = median(samples);
  for (double& sample : samples) sample = std::abs(sample - seconds);
  const double spread = seconds > 0 ? 100 * median(samples) / seconds : 0;
  print_row(duration(seconds), text(std::fixed, std::setprecision(1), spread, '%'), duration(first),
            title(series) + rates(work, seconds));
  return seconds;
}

// ---- Outputs, as .safetensors files ----

template <typename T>
std::string dtype_of() {
  constexpr std::size_t bits = 8 * sizeof(T);
  if constexpr (std::is_same_v<T, bool>) {
    return "bool";
  } else if constexpr (std::is_integral_v<T>) {
    return text(std::is_signed_v<T> ? "int" : "uint", bits);
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return text("float", bits);
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "name the dtype, as in bench::Array(data, shape, \"bfloat16\")");
    return text("complex", bits);
  }
}

struct Dtype {
  const char* name;
  const char* code;
  std::size_t bytes;
};

inline Dtype dtype_named(const std::string& name) {
  // clang-format off
  static constexpr Dtype kDtypes[] = {
      {"bool", "BOOL", 1},
      {"int8", "I8", 1}, {"int16", "I16", 2}, {"int32", "I32", 4}, {"int64", "I64", 8},
      {"uint8", "U8", 1}, {"uint16", "U16", 2}, {"uint32", "U32", 4}, {"uint64", "U64", 8},
      {"float16", "F16", 2}, {"float32", "F32", 4}, {"float64", "F64", 8}, {"bfloat16", "BF16", 2},
      {"float8_e4m3fn", "F8_E4M3", 1}, {"float8_e4m3fnuz", "F8_E4M3FNUZ", 1},
      {"float8_e5m2", "F8_E5M2", 1}, {"float8_e5m2fnuz", "F8_E5M2FNUZ", 1},
      {"float8_e8m0fnu", "F8_E8M0", 1}, {"complex64", "C64", 8}, {"complex128", "C128", 16}};
  // clang-format on
  for (const Dtype& dtype : kDtypes) {
    if (name == dtype.name) return dtype;
  }
  throw std::invalid_argument("there is no dtype " + name + "; give one such as bfloat16");
}

struct Tensor {
  const void* data;
  std::vector<std::int64_t> shape;
  Dtype dtype;
};

inline std::string json(const std::vector<std::int64_t>& shape) {
  std::string out;
  for (const std::int64_t length : shape) out += text(out.empty() ? "" : ", ", length);
  return '[' + out + ']';
}

// Only for people. The checksum (FNV-1a) tells apart the titles that it blurs.
inline std::string file_name(const std::string& title) {
  std::string stem;
  std::uint32_t checksum = 2166136261u;
  for (const char character : title) {
    checksum = (checksum ^ static_cast<unsigned char>(character)) * 16777619u;
    if (std::isalnum(character, std::locale::classic()) || character == '=' || character == '-') {
      stem += character;
    } else if (!stem.empty() && stem.back() != '_') {
      stem += '_';
    }
  }
  return text(stem.substr(0, 100), '-', std::hex, checksum, ".safetensors");
}

inline std::size_t size_in_bytes(const Tensor& array) {
  std::size_t bytes = array.dtype.bytes;
  for (const std::int64_t length : array.shape) bytes *= static_cast<std::size_t>(length);
  return bytes;
}

inline void require_apart(const Series& series, const Tensor& output, const Tensor& reference) {
  const auto one = reinterpret_cast<std::uintptr_t>(output.data);
  const auto other = reinterpret_cast<std::uintptr_t>(reference.data);
  if (one < other + size_in_bytes(reference) && other < one + size_in_bytes(output)) {
    throw std::invalid_argument("the output " + title(series) +
                                " shares memory with its reference, so it could not differ; "
                                "compute the reference into a buffer of its own");
  }
}

// `folder` is a path inside the launch's results. By hand there are none, and nothing is written.
inline void write_tensor(const std::string& folder, Series series, const Tensor& array) {
  const char* const results = std::getenv("BENCHPLAN_RESULTS");
  if (results == nullptr) return;
  if (own_rank().second > 1) set(series.params, "rank", text(own_rank().first));
  const std::string name = title(series);
  const std::size_t bytes = size_in_bytes(array);
  std::string header =
      text('{', json(name), R"(: {"dtype": ")", array.dtype.code, R"(", "shape": )",
           json(array.shape), R"(, "data_offsets": [0, )", bytes, "]}}");
  header.append((8 - header.size() % 8) % 8, ' ');
  const std::uint64_t length = header.size();

  std::sort(series.params.begin(), series.params.end());
  const std::string inside = folder + '/' + file_name(title(series));
  for (auto end = inside.find('/'); end != std::string::npos; end = inside.find('/', end + 1)) {
    ::mkdir(text(results, '/', inside.substr(0, end)).c_str(), 0777);
  }
  const std::string path = text(results, '/', inside);
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0 && errno == EEXIST) {
    throw std::invalid_argument("two outputs are named " + name + "; tell them apart with `param`");
  }
  if (file < 0) throw std::system_error(errno, std::generic_category(), path);
  write_all(file, path.c_str(), &length, sizeof length);
  write_all(file, path.c_str(), header.data(), header.size());
  write_all(file, path.c_str(), array.data, bytes);
  ::close(file);
}

}  // namespace detail

// Refers to elements in the host's memory, in C order. It copies nothing, so they must outlive it.
class Array {
 public:
  // A std::vector or the like, as one axis.
  template <typename Container, typename = decltype(std::data(std::declval<const Container&>()))>
  Array(const Container& elements)
      : Array(std::data(elements), {static_cast<std::int64_t>(std::size(elements))}) {}

  template <typename T>
  Array(const T* data, std::vector<std::int64_t> shape)
      : Array(data, std::move(shape), detail::dtype_of<T>()) {}

  // For a type that C++17 lacks. `dtype` is PyTorch's name for it, such as "bfloat16".
  template <typename T>
  Array(const T* data, std::vector<std::int64_t> shape, const std::string& dtype)
      : tensor_{data, std::move(shape), detail::dtype_named(dtype)} {
    if constexpr (!std::is_void_v<T>) {
      if (sizeof(T) != tensor_.dtype.bytes) {
        throw std::invalid_argument(detail::text(sizeof(T), "-byte elements are not ", dtype));
      }
    }
    for (const std::int64_t length : tensor_.shape) {
      if (length < 0) throw std::invalid_argument(detail::text("an axis has the length ", length));
    }
  }

  const detail::Tensor& tensor() const { return tensor_; }

 private:
  detail::Tensor tensor_;
};

namespace detail {

// ---- The calls of one series. benchplan/bench/_calls.py explains the numbers. ----

inline constexpr std::size_t kGroupCalls = 64, kGroupBytes = 1 << 18, kGlimpsedBytes = 256;
inline constexpr double kShortGroupSeconds = 2e-5;
// What is left of a call that the compiler removed: the loop's own jump. So many batches in a row,
// of so many calls, must be as quick as that.
inline constexpr double kEmptyCallCycles = 2.5;
inline constexpr std::int64_t kEmptyBatches = 5, kEmptyBatchCalls = 64;

struct Absent {};

template <typename Work>
double seconds_of(Work&& work) {
  const auto started = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

// Each of these operations must wait one cycle for the one before.
inline double cycle_seconds() {
  constexpr int kRounds = 500, kCyclesInRound = 8;
  const auto chain = [] {
    unsigned one = 1, other = 3;
    const auto step = [&] {
      one += other;
      asm volatile("" : "+r"(one), "+r"(other));
    };
    for (int round = 0; round < kRounds; ++round) {
      step(), step(), step(), step(), step(), step(), step(), step();
    }
  };
  return std::min({seconds_of(chain), seconds_of(chain), seconds_of(chain)}) /
         (kRounds * kCyclesInRound);
}

// How long this thread has been kept from a CPU, in all; 0 if Linux does not say.
inline double waited() {
  const int file = ::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  char line[100] = {};
  long long ran = 0, kept = 0;
  if (::read(file, line, sizeof line - 1) > 0) std::sscanf(line, "%lld %lld", &ran, &kept);
  ::close(file);
  return static_cast<double>(kept) / 1e9;
}

template <typename T>
inline constexpr bool kIsTuple = false;
template <typename... Items>
inline constexpr bool kIsTuple<std::tuple<Items...>> = true;

template <typename Setup>
auto arguments_from(Setup& setup) {
  if constexpr (std::is_same_v<Setup, Absent>) {
    return std::tuple<>();
  } else if constexpr (std::is_void_v<decltype(setup())>) {
    setup();
    return std::tuple<>();
  } else if constexpr (kIsTuple<decltype(setup())>) {
    return setup();
  } else {
    return std::tuple<decltype(setup())>(setup());
  }
}

// An argument that is taken by value is moved, as a copy would be timed.
template <typename Function, typename... Items>
decltype(auto) call(Function& function, std::tuple<Items...>& arguments) {
  if constexpr (std::is_invocable_v<Function&, Items&&...>) {
    return std::apply(function, std::move(arguments));
  } else {
    return std::apply(function, arguments);
  }
}

template <typename Function, typename Arguments>
void call_in_full(Function& function, Arguments& arguments) {
  if constexpr (std::is_void_v<decltype(detail::call(function, arguments))>) {
    detail::call(function, arguments);
    asm volatile("" : : : "memory");
  } else {
    do_not_optimize(detail::call(function, arguments));
  }
}

// The bytes of a number, or those of a std::vector or the like; none for anything else.
template <typename T>
auto bytes_of(const T& elements, int)
    -> decltype(std::string_view(nullptr, sizeof *std::data(elements) * std::size(elements))) {
  if constexpr (!std::is_trivially_copyable_v<std::decay_t<decltype(*std::data(elements))>>) {
    return {};
  }
  return {reinterpret_cast<const char*>(std::data(elements)),
          sizeof *std::data(elements) * std::size(elements)};
}

template <typename T>
std::string_view bytes_of(const T& number, long) {
  return {reinterpret_cast<const char*>(&number), std::is_arithmetic_v<T> ? sizeof number : 0};
}

// A pointer, a reference or a view: what it stands for may be the next call's too.
template <typename T>
inline constexpr bool kMayBeShared =
    std::is_reference_v<T> || (std::is_trivially_copyable_v<T> && !std::is_arithmetic_v<T>);

// A set-up that resets something must lead its own call.
template <typename... Items>
bool are_independent(const std::tuple<Items...>&, bool varied) {
  return !(kMayBeShared<Items> || ...) && (varied || !(std::is_arithmetic_v<Items> && ...));
}

template <typename... Items>
std::tuple<std::decay_t<Items>...> copy_of(const std::tuple<Items...>& arguments) {
  return arguments;
}

template <typename Result>
Tensor tensor_of(const Result& result) {
  static_assert(std::is_arithmetic_v<Result> || std::is_constructible_v<Array, const Result&>,
                "to be checked, a result must be a number, a std::vector or a bench::Array");
  if constexpr (std::is_arithmetic_v<Result>) {
    return Array(&result, {}).tensor();
  } else {
    return Array(result).tensor();
  }
}

// Those options of `time` that do not change its type.
struct Timing {
  Fields<std::string> params;
  Fields<double> work;
  std::function<void()> sync;
  std::shared_ptr<DeviceClock> device;
};

// Makes no call that is not ordered, so both sides stay in step.
template <typename Function, typename Setup, typename Reference>
class Calls {
 public:
  static constexpr bool kHasSetup = !std::is_same_v<Setup, Absent>;
  static constexpr bool kHasReference = !std::is_same_v<Reference, Absent>;

  Calls(const Series& series, Function& function, Setup setup, Reference reference,
        const Timing& timing)
      : series_(series),
        function_(function),
        setup_(setup),
        reference_(reference),
        sync_(timing.sync),
        device_(timing.device.get()) {}

  Batch run(std::int64_t untimed, std::int64_t timed, [[maybe_unused]] std::int64_t checked) {
    if (!std::exchange(called_, true)) prepare();
    if (device_) device_->start_batch();
    Batch batch;
    batch.arguments = kind_;
    if constexpr (kHasReference) {
      if (checked > 0) {
        batch.wall = batch.seconds = seconds_of([&] { check(untimed + checked - 1); });
        make_calls(timed - checked);
        return batch;
      }
    }
    const double waited_before = waited();
    if (untimed > 0) batch.lead = make_calls(untimed);
    batch.wall = seconds_of([&] { batch.seconds = make_calls(timed); });
    batch.waited = std::max(waited() - waited_before, 0.0);
    require_work(batch.seconds / static_cast<double>(timed), timed);
    if (device_) {
      // In a collective, one rank's hold would count as another's time.
      std::function<double()> again;
      if (own_rank().second == 1) again = [&] { return make_calls(timed); };
      device_->complete(batch, timed, again);
    }
    return batch;
  }

 private:
  using Arguments = decltype(detail::arguments_from(std::declval<Setup&>()));

  void prepare() {
    if constexpr (kHasSetup) {
      std::size_t bytes = 1;
      const auto glimpse = [&](const auto&... items) {
        bytes = (std::size_t{1} + ... + detail::bytes_of(items, 0).size());
        return text(detail::bytes_of(items, 0).substr(0, kGlimpsedBytes)..., "");
      };
      const std::string first = std::apply(glimpse, detail::arguments_from(setup_));
      const Arguments second = detail::arguments_from(setup_);
      const bool varied = std::apply(glimpse, second) != first;
      kind_ = varied ? "varied" : "equal";
      made_ahead_ = detail::are_independent(second, varied);
      if (made_ahead_) group_ = std::clamp(kGroupBytes / bytes, std::size_t{1}, kGroupCalls);
    } else if constexpr (kHasReference) {
      Arguments none;
      expect(none);  // Its one input is as yet untouched.
    }
  }

  template <typename Work>
  double clocked(Work&& work) {
    if (device_) return device_->time(work);
    if (sync_) sync_();
    return seconds_of([&] {
      work();
      if (sync_) sync_();
    });
  }

  // Returns their seconds, without the set-up's.
  double make_calls(std::int64_t calls) {
    if (!device_) return make_together(calls);
    double seconds = 0;
    for (; calls > 0; --calls) seconds += make_together(1);
    return seconds;
  }

  double make_together(std::int64_t calls) {
    if constexpr (!kHasSetup) {
      return clocked([&function = function_, calls] {
        Function& own = function;
        Arguments none;
        for (std::int64_t left = calls; left > 0; --left) detail::call_in_full(own, none);
      });
    } else {
      double seconds = 0;
      std::vector<double> clock_costs;
      std::vector<Arguments> group;
      group.reserve(group_);
      while (calls > 0) {
        for (group.clear(); group.size() < group_ && calls > 0; --calls) {
          group.push_back(detail::arguments_from(setup_));
        }
        do_not_optimize(*group.data());
        const double taken = clocked([&] {
          Function& own = function_;
          for (Arguments& arguments : group) detail::call_in_full(own, arguments);
        });
        seconds += taken;
        if (taken < kShortGroupSeconds && !device_) clock_costs.push_back(clocked([] {}));
      }
      if (clock_costs.empty()) return seconds;
      const double cost = median(clock_costs) * static_cast<double>(clock_costs.size());
      return std::max(seconds - cost, seconds / 10);
    }
  }

  // Makes so many calls, and then one whose result is judged.
  void check(std::int64_t calls_before) {
    if (!made_ahead_) make_calls(calls_before);
    Arguments arguments = detail::arguments_from(setup_);
    if constexpr (kHasSetup) expect(arguments);
    // With other calls in between, the reference does not give away which one is checked.
    if (made_ahead_) make_calls(calls_before);
    static_assert(!std::is_void_v<decltype(detail::call(function_, arguments))>,
                  "with a reference, the function must return the result to check");
    const auto& result = detail::call(function_, arguments);
    if (sync_) sync_();
    require_apart(series_, detail::tensor_of(result), wanted_);
    write_tensor(folder("outputs"), series_, detail::tensor_of(result));
    ++checks_;
  }

  // What the reference returns is kept, so that the call cannot find it in memory that is free.
  void expect(const Arguments& arguments) {
    struct Answer {
      Answer(Reference& reference, const Arguments& given)
          : copy(detail::copy_of(given)), result(detail::call(reference, copy)) {}
      decltype(detail::copy_of(arguments)) copy;
      decltype(detail::call(std::declval<Reference&>(), copy)) result;
    };
    const auto answer = std::make_shared<Answer>(reference_, arguments);
    if (sync_) sync_();
    answer_ = answer;
    wanted_ = detail::tensor_of(answer->result);
    write_tensor(folder("references"), series_, wanted_);
  }

  std::string folder(const char* kind) const {
    return checks_ == 0 ? kind : text("calls/", checks_, '/', kind);
  }

  // Unoptimised code has lost nothing, and cannot measure a cycle.
  void require_work([[maybe_unused]] double seconds, [[maybe_unused]] std::int64_t calls) {
#ifdef __OPTIMIZE__
    const bool is_empty = calls >= kEmptyBatchCalls && seconds < kEmptyCallCycles * cycle_seconds();
    empty_batches_ = is_empty ? empty_batches_ + 1 : 0;
#endif
    if (empty_batches_ == kEmptyBatches) {
      throw std::runtime_error(
          title(series_) +
          " takes no longer than an empty call, so the compiler has removed its work; return its "
          "result, take its input from `setup`, or give it more to do");
    }
  }

  const Series& series_;
  Function& function_;
  Setup setup_;
  Reference reference_;
  const std::function<void()>& sync_;
  DeviceClock* const device_;
  const char* kind_ = "none";
  bool called_ = false, made_ahead_ = false;
  std::size_t group_ = 1;
  std::int64_t checks_ = 0, empty_batches_ = 0;
  std::shared_ptr<void> answer_;
  Tensor wanted_{};
};

}  // namespace detail

// The options of `time`. Start with `Time()`.
template <typename Setup, typename Reference>
class TimeOptions {
 public:
  TimeOptions() = default;
  TimeOptions(detail::Timing timing, Setup make, Reference compute)
      : timing_(std::move(timing)), setup_(std::move(make)), reference_(std::move(compute)) {}

  // Runs outside the clock, and returns the argument of one call, or a std::tuple of several.
  template <typename Make>
  [[nodiscard]] TimeOptions<Make, Reference> setup(Make make) const {
    return {timing_, std::move(make), reference_};
  }

  // Returns what the function should, from its own copy of the arguments. What some of the calls
  // return is then judged, as an output of the series' name.
  template <typename Compute>
  [[nodiscard]] TimeOptions<Setup, Compute> reference(Compute compute) const {
    return {timing_, setup_, std::move(compute)};
  }

  // With the name, params identify the series. `value` is anything that a stream can print.
  template <typename T>
  TimeOptions& param(const std::string& name, const T& value) {
    detail::set(timing_.params, name, detail::param_text(value));
    return *this;
  }

  // The work of one call, from which a rate is shown. Throws std::invalid_argument unless above 0.
  TimeOptions& flops(double amount) { return work("flops", amount); }
  TimeOptions& bytes(double amount) { return work("bytes", amount); }
  TimeOptions& items(double amount) { return work("items", amount); }

  // Waits for an asynchronous device, before the clock starts and before it stops. If `wait`
  // returns an enum, as cudaDeviceSynchronize does, any value but 0 is thrown as an error.
  template <typename Wait>
  TimeOptions& sync(Wait wait) {
    if constexpr (std::is_enum_v<decltype(wait())>) {
      timing_.sync = [wait]() mutable {
        if (const auto code = static_cast<long long>(wait())) {
          throw std::runtime_error(detail::text("waiting for the device gave the error ", code));
        }
      };
    } else {
      timing_.sync = std::move(wait);
    }
    return *this;
  }

  // For benchplan/cuda.h.
  TimeOptions& clock(std::shared_ptr<detail::DeviceClock> device) {
    timing_.device = std::move(device);
    return *this;
  }

 private:
  template <typename Function, typename Make, typename Compute>
  friend double time(const std::string&, Function&&, const TimeOptions<Make, Compute>&);

  TimeOptions& work(const char* kind, double amount) {
    if (!detail::is_finite(amount) || amount <= 0) {
      throw std::invalid_argument(detail::text(kind, " must be above 0, not ", amount));
    }
    detail::set(timing_.work, kind, amount);
    return *this;
  }

  detail::Timing timing_;
  Setup setup_;
  Reference reference_;
};

using Time = TimeOptions<detail::Absent, detail::Absent>;

// The options of `value`. Without a direction, the unit and the name decide.
class Value {
 public:
  template <typename T>
  Value& param(const std::string& name, const T& value) {
    detail::set(params_, name, detail::param_text(value));
    return *this;
  }

  Value& unit(std::string name) {
    unit_ = std::move(name);
    return *this;
  }

  Value& lower_is_better() { return better("lower"); }
  Value& higher_is_better() { return better("higher"); }

 private:
  friend void value(const std::string&, double, const Value&);

  Value& better(const char* direction) {
    better_ = direction;
    return *this;
  }

  detail::Fields<std::string> params_;
  std::string unit_, better_;
};

// The options of `output`.
class Output {
 public:
  template <typename T>
  Output& param(const std::string& name, const T& value) {
    detail::set(params_, name, detail::param_text(value));
    return *this;
  }

  // What the output should be, in its own dtype or a wider one. Without it, the output is held
  // against the golden or the control.
  Output& reference(const Array& array) {
    reference_ = array;
    return *this;
  }

 private:
  friend void output(const std::string&, const Array&, const Output&);

  detail::Fields<std::string> params_;
  std::optional<Array> reference_;
};

// The options of `check`.
class Check {
 public:
  template <typename T>
  Check& param(const std::string& name, const T& value) {
    detail::set(params_, name, detail::param_text(value));
    return *this;
  }

  // Shown with the check, such as why it failed.
  Check& detail(const std::string& text) {
    detail_ = text.substr(0, 1000);
    return *this;
  }

 private:
  friend void check(const std::string&, bool, const Check&);

  detail::Fields<std::string> params_;
  std::string detail_;
};

// Times `function`, and returns the median seconds of one call. What the function returns is not
// optimised away, and what it throws is passed on.
template <typename Function, typename Setup, typename Reference>
double time(const std::string& name, Function&& function,
            const TimeOptions<Setup, Reference>& options) {
  const detail::Timing& timing = options.timing_;
  const detail::Series series = detail::series(name, timing.params);
  detail::Calls<std::remove_reference_t<Function>, Setup, Reference> calls(
      series, function, options.setup_, options.reference_, timing);
  const detail::Run run = [&](auto... order) { return calls.run(order...); };
  const std::lock_guard<std::recursive_mutex> guard(detail::timing_lock());
  return detail::pipe_folder()
             ? detail::time_for_runner(series, timing.work, run, calls.kHasReference)
             : detail::time_by_hand(series, timing.work, run);
}

template <typename Function>
double time(const std::string& name, Function&& function) {
  return bench::time(name, function, Time());
}

// Records a number that the program measured itself. Each call adds a sample.
inline void value(const std::string& name, double number, const Value& options) {
  using detail::json, detail::text;
  const detail::Series series = detail::series(name, options.params_);
  if (!detail::is_finite(number)) {
    throw std::invalid_argument(text(name, " must be a finite number, not ", number));
  }
  if (detail::pipe_folder()) {
    detail::send("value", text(json(series), R"(, "value": )", json(number), R"(, "unit": )",
                               json(options.unit_), R"(, "better": )", json(options.better_)));
  } else {
    const char* gap = options.unit_.empty() ? "" : " ";
    detail::print_row(text(number, gap, options.unit_), "", "", detail::title(series));
  }
}

inline void value(const std::string& name, double number) { value(name, number, Value()); }

// Has the runner judge an array. It is written at once.
inline void output(const std::string& name, const Array& array, const Output& options) {
  const detail::Series series = detail::series(name, options.params_);
  const detail::Tensor& tensor = array.tensor();
  if (options.reference_) detail::require_apart(series, tensor, options.reference_->tensor());
  detail::write_tensor("outputs", series, tensor);
  if (options.reference_) detail::write_tensor("references", series, options.reference_->tensor());
  if (std::getenv("BENCHPLAN_RESULTS") == nullptr) {
    const auto layout = detail::text(": ", tensor.dtype.name, ' ', detail::json(tensor.shape));
    detail::print_row("not judged", "", "", detail::title(series) + layout);
  }
}

inline void output(const std::string& name, const Array& array) { output(name, array, Output()); }

// Records a pass or a failure. A failure fails the case, and the program goes on.
inline void check(const std::string& name, bool passed, const Check& options) {
  using detail::json, detail::text;
  const detail::Series series = detail::series(name, options.params_);
  if (detail::pipe_folder()) {
    detail::send("check", text(json(series), R"(, "passed": )", passed ? "true" : "false",
                               R"(, "detail": )", json(options.detail_)));
  } else {
    const std::string remark = options.detail_.empty() ? "" : ": " + options.detail_;
    detail::print_row(passed ? "pass" : "FAIL", "", "", detail::title(series) + remark);
  }
}

inline void check(const std::string& name, bool passed) { check(name, passed, Check()); }

// A lambda or a pointer would always be true.
template <typename Other, typename... Options>
void check(const std::string&, const Other&, const Options&...) = delete;

}  // namespace benchplan::bench

#endif  // BENCHPLAN_BENCH_H_
