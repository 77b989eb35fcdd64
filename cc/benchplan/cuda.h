// Times CUDA kernels on the device, and makes their errors the benchmark's.
//
//   namespace bench = benchplan::bench;
//   bench::cuda::time("saxpy", [&] { saxpy<<<blocks, threads>>>(n, x, y); });
//
// It needs bench.h and CUDA's runtime, and compiles with nvcc or with the host's compiler.
// docs/benchmarks.md describes it. benchplan/bench/_cuda.py explains the method and its numbers.

#ifndef BENCHPLAN_CUDA_H_
#define BENCHPLAN_CUDA_H_

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <map>
#include <thread>

#include "bench.h"

namespace benchplan::bench::cuda {

// Throws std::runtime_error, in CUDA's words, unless a call has succeeded.
inline void throw_on_error(cudaError_t code) {
  if (code != cudaSuccess) {
    throw std::runtime_error(bench::detail::text("CUDA error: ", cudaGetErrorString(code)));
  }
}

namespace detail {

using bench::detail::Batch, bench::detail::seconds_of;

inline constexpr std::size_t kFlushBytes = std::size_t{256} << 20;
inline constexpr double kOwnLaunchSeconds = 1e-4, kLongestHeldSeconds = 0.05;
inline constexpr double kLeastKernelSeconds = 5e-7, kScatter = 1.05;

inline int current_device() {
  int device = 0;
  throw_on_error(cudaGetDevice(&device));
  return device;
}

// Only the driver can say so without making one. The runtime has loaded it, so nothing links it.
inline bool has_context(int device) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  static const auto state_of = reinterpret_cast<int (*)(int, unsigned*, int*)>(
      ::dlsym(driver, "cuDevicePrimaryCtxGetState"));
  if (state_of == nullptr) throw std::runtime_error("CUDA's driver, libcuda.so.1, is not loaded");
  unsigned flags = 0;
  int active = 0;
  return state_of(device, &flags, &active) == 0 && active != 0;
}

// The current one comes first. Touching any other would put a context on it.
inline std::vector<int> devices_in_use() {
  std::vector<int> devices = {current_device()};
  int count = 0;
  throw_on_error(cudaGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    if (device != devices[0] && has_context(device)) devices.push_back(device);
  }
  return devices;
}

template <typename Work>
void on_device(int device, Work work) {
  const int before = current_device();
  if (device != before) throw_on_error(cudaSetDevice(device));
  throw_on_error(work());
  if (device != before) throw_on_error(cudaSetDevice(before));
}

// A launch that was refused leaves its error only with cudaGetLastError.
inline void synchronize() {
  throw_on_error(cudaGetLastError());
  for (const int device : devices_in_use()) on_device(device, cudaDeviceSynchronize);
}

inline double between(cudaEvent_t start, cudaEvent_t end) {
  float milliseconds = 0;
  throw_on_error(cudaEventElapsedTime(&milliseconds, start, end));
  return static_cast<double>(milliseconds) / 1000;
}

// One stream of one device.
struct Lane {
  int device = 0;
  cudaStream_t stream = nullptr;
  void* cache = nullptr;
  cudaEvent_t gate = nullptr, start = nullptr, end = nullptr;
};

// A device's buffer and events last as long as the program.
inline Lane lane_of(int device, cudaStream_t stream) {
  static std::map<int, Lane> lanes;
  Lane& lane = lanes[device];
  if (lane.cache == nullptr) {
    for (cudaEvent_t* event : {&lane.gate, &lane.start, &lane.end}) {
      on_device(device, [&] { return cudaEventCreate(event); });
    }
    on_device(device, [&] { return cudaMalloc(&lane.cache, kFlushBytes); });
  }
  lane.device = device;
  lane.stream = stream;
  return lane;
}

class Clock : public bench::detail::DeviceClock {
 public:
  explicit Clock(cudaStream_t stream) : stream_(stream) {}

  void start_batch() override {
    lanes_.clear();
    for (const int device : devices_in_use()) {
      lanes_.push_back(lane_of(device, lanes_.empty() ? stream_ : nullptr));
    }
    unheld_.clear();
    hold_ = 0;
    is_whole_ = true;
  }

  double time(const std::function<void()>& call) override {
    on_each([](Lane& lane) { return cudaMemsetAsync(lane.cache, 0, kFlushBytes, lane.stream); });
    return hold_ > 0 ? time_held(call) : time_unheld(call);
  }

  void complete(Batch& batch, std::int64_t calls,
                const std::function<double()>& run_again) override {
    double streams = 0, slack = 0;
    for (auto one = unheld_.end() - calls; one != unheld_.end(); ++one) {
      batch.host += one->host;
      streams += one->streams;
      slack += 2 * one->round_trip;
    }
    batch.device = streams;
    const double count = static_cast<double>(calls);
    if (!run_again || batch.host > kLongestHeldSeconds * count) return;
    hold_ = 2 * batch.host / count + kOwnLaunchSeconds * static_cast<double>(lanes_.size());
    batch.wall += seconds_of([&] { batch.device = run_again(); });
    batch.whole = is_whole_ && batch.device > kLeastKernelSeconds * count &&
                  batch.seconds < streams + slack &&
                  streams < kScatter * (batch.host + batch.device) + slack;
  }

 private:
  struct Unheld {
    double host = 0, streams = 0, round_trip = 0;
  };

  double time_unheld(const std::function<void()>& call) {
    Unheld one;
    wait();
    one.round_trip = seconds_of([&] { record(&Lane::end), wait(); });
    record(&Lane::start);
    const double everything = seconds_of([&] {
      one.host = seconds_of(call);
      record(&Lane::end), wait();
    });
    for (Lane& lane : lanes_) one.streams = std::max(one.streams, between(lane.start, lane.end));
    unheld_.push_back(one);
    return everything;
  }

  // The hold ends by itself, so a call that waits for the device cannot deadlock.
  double time_held(const std::function<void()>& call) {
    Lane& first = lanes_[0];
    // A number in place of a pointer, as the hold outlives us if the call throws.
    void* const microseconds = reinterpret_cast<void*>(static_cast<std::uintptr_t>(hold_ * 1e6));
    const cudaHostFn_t sleep = [](void* span) {
      std::this_thread::sleep_for(std::chrono::microseconds(reinterpret_cast<std::intptr_t>(span)));
    };
    on_each([&](Lane& lane) {
      throw_on_error(&lane == &first ? cudaLaunchHostFunc(lane.stream, sleep, microseconds)
                                     : cudaStreamWaitEvent(lane.stream, first.gate, 0));
      return cudaEventRecord(lane.gate, lane.stream);
    });
    record(&Lane::start);
    call();
    record(&Lane::end);
    throw_on_error(cudaGetLastError());
    is_whole_ = cudaEventQuery(first.gate) == cudaErrorNotReady && is_whole_;
    cudaGetLastError();  // That answer is no error.
    wait();
    double seconds = 0;
    for (Lane& lane : lanes_) {
      seconds = std::max(seconds, between(lane.start, lane.end) - between(lane.gate, lane.start));
    }
    return seconds;
  }

  template <typename Work>
  void on_each(Work work) {
    for (Lane& lane : lanes_) on_device(lane.device, [&] { return work(lane); });
  }

  void record(cudaEvent_t Lane::*event) {
    on_each([&](Lane& lane) { return cudaEventRecord(lane.*event, lane.stream); });
  }

  void wait() {
    throw_on_error(cudaGetLastError());
    on_each([](Lane&) { return cudaDeviceSynchronize(); });
  }

  cudaStream_t stream_;
  std::vector<Lane> lanes_;
  std::vector<Unheld> unheld_;
  double hold_ = 0;
  bool is_whole_ = true;
};

// benchplan/bench/_clocks.py says why the runner sets these.
inline bool is_host_timed(const std::string& name) {
  const char* const names = std::getenv("BENCHPLAN_HOST_CLOCK");
  const std::string lines = bench::detail::text("\n", names ? names : "", "\n");
  return std::getenv("BENCHPLAN_PROFILED") != nullptr ||
         lines.find("\n" + name + "\n") != std::string::npos;
}

}  // namespace detail

// As bench::time, for a function that launches kernels on `stream` of the current device. It
// throws std::runtime_error if a launch is refused or a kernel faults.
template <typename Function, typename Options = Time>
double time(const std::string& name, Function&& function, Options options = {},
            cudaStream_t stream = nullptr) {
  detail::synchronize();
  options.sync(detail::synchronize);
  if (!detail::is_host_timed(name)) options.clock(std::make_shared<detail::Clock>(stream));
  return bench::time(name, function, options);
}

}  // namespace benchplan::bench::cuda

#endif  // BENCHPLAN_CUDA_H_
