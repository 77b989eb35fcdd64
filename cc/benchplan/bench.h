// Times kernels for a plan's `format: bench`. Run by hand, the same program prints a table.
//
//   namespace bench = benchplan::bench;
//   bench::time("dot", [&] { return dot(x, y); }, bench::Time().param("n", n).flops(2.0 * n));
//   bench::value("allocations", count, bench::Value().unit("count").lower_is_better());
//   bench::output("y", y, bench::Output().param("n", n).reference(exact_y));
//   bench::check("deterministic", first == second);
//
// This one file needs only C++17 and POSIX, so it can be copied into any build.
// docs/bench-cpp.md describes it.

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
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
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

// Takes how many calls to make untimed, then how many to time. Returns the latter's seconds.
using Run = std::function<double(std::int64_t, std::int64_t)>;

template <typename Function>
void repeat(Function& function, std::int64_t calls) {
  for (; calls > 0; --calls) {
    if constexpr (std::is_void_v<decltype(function())>) {
      function();
      asm volatile("" : : : "memory");
    } else {
      do_not_optimize(function());
    }
  }
}

// ---- With a runner: docs/bench-protocol.md ----

inline const char* pipe_folder() { return std::getenv("BENCHPLAN_BENCH"); }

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
      text(R"({"protocol": 1, "kind": ")", kind, R"(", "pid": )", ::getpid(), ", ", fields, "}\n");
  write_all(messages, "messages", line.data(), line.size());
}

// No order follows another before it is answered, so this never reads too far.
inline std::string receive() {
  static const int orders = open_pipe("orders", O_RDONLY);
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
inline double run_or_report(const Run& run, std::int64_t untimed, std::int64_t timed) {
  try {
    return run(untimed, timed);
  } catch (const std::exception& error) {
    send("failed", R"("error": )" + json(std::string(error.what()).substr(0, 1000)));
    throw;
  } catch (...) {
    send("failed", R"("error": "it threw something other than a std::exception")");
    throw;
  }
}

inline double time_for_runner(const Series& series, const Fields<double>& work, const Run& run) {
  send("time", json(series) + R"(, "work": )" + json(work));
  for (;;) {
    std::istringstream order(receive());
    order.imbue(std::locale::classic());
    std::string word;
    double seconds = 0;
    std::int64_t untimed = 0, timed = 0;
    order >> word;
    if (word == "done" && order >> seconds) return seconds;
    if (word != "run" || !(order >> untimed >> timed)) {
      throw std::runtime_error("BENCHPLAN_BENCH: unknown order " + order.str());
    }
    send("ran", R"("seconds": )" + json(run_or_report(run, untimed, timed)));
  }
}

// ---- By hand: the pacing of benchplan/bench/_pacing.py, which explains these numbers ----

inline constexpr double kBatchSeconds = 0.001, kMostCalls = 1e7;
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
      const double seconds = run(0, std::llround(calls));
      spent += seconds > 0 ? seconds : kBatchSeconds;
      if (seconds < kBatchSeconds / 2 && calls < kMostCalls) {
        const double growth = kBatchSeconds / std::max(seconds, kBatchSeconds / 10);
        calls = std::min(std::round(calls * growth), kMostCalls);
      } else {
        times.push_back(seconds / calls);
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
    const double seconds = run(0, std::llround(calls));
    samples.push_back(seconds / calls);
    spent += seconds;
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
  const double first = run(0, 1);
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

// Returns false if the folder has an array of that title already.
inline bool write_tensor(const std::string& folder, const std::string& title, const Tensor& array) {
  std::size_t bytes = array.dtype.bytes;
  for (const std::int64_t length : array.shape) bytes *= static_cast<std::size_t>(length);
  std::string header =
      text('{', json(title), R"(: {"dtype": ")", array.dtype.code, R"(", "shape": )",
           json(array.shape), R"(, "data_offsets": [0, )", bytes, "]}}");
  header.append((8 - header.size() % 8) % 8, ' ');
  const std::uint64_t length = header.size();

  const std::string path = folder + '/' + file_name(title);
  ::mkdir(folder.c_str(), 0777);
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0 && errno == EEXIST) return false;
  if (file < 0) throw std::system_error(errno, std::generic_category(), path);
  write_all(file, path.c_str(), &length, sizeof length);
  write_all(file, path.c_str(), header.data(), header.size());
  write_all(file, path.c_str(), array.data, bytes);
  ::close(file);
  return true;
}

}  // namespace detail

// The options of `time`.
class Time {
 public:
  // With the name, params identify the series. `value` is anything that a stream can print.
  template <typename T>
  Time& param(const std::string& name, const T& value) {
    detail::set(params_, name, detail::param_text(value));
    return *this;
  }

  // The work of one call, from which a rate is shown. Throws std::invalid_argument unless above 0.
  Time& flops(double amount) { return work("flops", amount); }
  Time& bytes(double amount) { return work("bytes", amount); }
  Time& items(double amount) { return work("items", amount); }

  // Waits for an asynchronous device, before the clock starts and before it stops.
  Time& sync(std::function<void()> wait) {
    sync_ = std::move(wait);
    return *this;
  }

 private:
  template <typename Function>
  friend double time(const std::string&, Function&&, const Time&);

  Time& work(const char* kind, double amount) {
    if (!detail::is_finite(amount) || amount <= 0) {
      throw std::invalid_argument(detail::text(kind, " must be above 0, not ", amount));
    }
    detail::set(work_, kind, amount);
    return *this;
  }

  detail::Fields<std::string> params_;
  detail::Fields<double> work_;
  std::function<void()> sync_;
};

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
template <typename Function>
double time(const std::string& name, Function&& function, const Time& options) {
  const detail::Series series = detail::series(name, options.params_);
  const detail::Run run = [&](std::int64_t untimed, std::int64_t timed) {
    using Clock = std::chrono::steady_clock;
    detail::repeat(function, untimed);
    if (options.sync_) options.sync_();
    const Clock::time_point started = Clock::now();
    detail::repeat(function, timed);
    if (options.sync_) options.sync_();
    return std::chrono::duration<double>(Clock::now() - started).count();
  };
  const std::lock_guard<std::recursive_mutex> guard(detail::timing_lock());
  return detail::pipe_folder() ? detail::time_for_runner(series, options.work_, run)
                               : detail::time_by_hand(series, options.work_, run);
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
  using detail::text, detail::title;
  detail::Series series = detail::series(name, options.params_);
  const detail::Tensor& tensor = array.tensor();
  const char* const results = std::getenv("BENCHPLAN_RESULTS");
  if (results == nullptr) {
    const std::string layout = text(": ", tensor.dtype.name, ' ', detail::json(tensor.shape));
    detail::print_row("not judged", "", "", title(series) + layout);
    return;
  }
  const std::string folder = text(results, "/outputs");
  for (int next = 2; !detail::write_tensor(folder, title(series), tensor); ++next) {
    detail::set(series.params, "occurrence", text(next));
  }
  if (options.reference_) {
    detail::write_tensor(text(results, "/references"), title(series), options.reference_->tensor());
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
