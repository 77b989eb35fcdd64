// A CUDA workload whose treatment goes wrong in the way that its argument names.

#include <cstdlib>
#include <string>

#include "benchplan/cuda.h"

namespace bench = benchplan::bench;

__global__ void spin(double microseconds, int* done) {
  const long long end = clock64() + static_cast<long long>(microseconds * 2000);
  while (clock64() < end) {
  }
  *done = 1;
}

int* allocate(std::size_t bytes) {
  int* memory = nullptr;
  bench::cuda::throw_on_error(cudaMalloc(&memory, bytes));
  return memory;
}

int main(int, char** arguments) {
  const std::string mode = arguments[1];
  const bool is_treatment = std::getenv("AIBENCH_TREATMENT_GROUP")[0] == '1';
  if (mode == "falls_back" && is_treatment) {
    bench::time("spin", [] { return std::rand(); });
    return 0;
  }
  int* const done = allocate(sizeof(int));
  if (mode == "slower") {
    cudaStream_t unjoined;
    bench::cuda::throw_on_error(cudaStreamCreateWithFlags(&unjoined, cudaStreamNonBlocking));
    const double time = is_treatment ? 2 : 1;
    bench::cuda::time("unchanged", [&] { spin<<<1, 1>>>(100, done); });
    bench::cuda::time("kernel", [&] { spin<<<1, 1>>>(10 * time, done); });
    bench::cuda::time("other stream", [&] { spin<<<1, 1, 0, unjoined>>>(500 * time, done); });
  } else if (mode == "faults") {
    bench::cuda::time("spin", [&] { spin<<<1, 1>>>(100, is_treatment ? nullptr : done); });
  } else if (mode == "faults_unchecked") {
    bench::time("spin", [&] { spin<<<1, 1>>>(100, is_treatment ? nullptr : done); },
                bench::Time().sync([] { cudaDeviceSynchronize(); }));
  } else {
    if (mode == "greedy") {
      std::size_t free = 0, total = 0;
      bench::cuda::throw_on_error(cudaMemGetInfo(&free, &total));
      allocate(total / 10 * 6);
    }
    bench::time("spin", [&] { spin<<<1, 1>>>(1000, done); },
                bench::Time().sync(cudaDeviceSynchronize));
  }
}
