#include <vector>

#include "benchplan/cuda.h"

namespace bench = benchplan::bench;
using bench::cuda::throw_on_error;

__global__ void saxpy(int n, float a, const float* x, const float* y, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a * x[i] + y[i];
}

int main() {
  constexpr int kSize = 1 << 22, kThreads = 256;
  constexpr std::size_t kBytes = kSize * sizeof(float);
  std::vector<float> values(kSize), expected(kSize);
  for (int i = 0; i < kSize; ++i) {
    values[i] = i % 100;
    expected[i] = 3 * values[i];
  }
  float *x, *out;
  throw_on_error(cudaMalloc(&x, kBytes));
  throw_on_error(cudaMalloc(&out, kBytes));
  throw_on_error(cudaMemcpy(x, values.data(), kBytes, cudaMemcpyHostToDevice));

  bench::cuda::time("saxpy", [&] { saxpy<<<kSize / kThreads, kThreads>>>(kSize, 2, x, x, out); },
                    bench::Time().bytes(2.0 * kBytes));

  throw_on_error(cudaMemcpy(values.data(), out, kBytes, cudaMemcpyDeviceToHost));
  bench::output("saxpy", values, bench::Output().reference(expected));
}
