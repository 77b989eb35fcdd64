// Three operators of a transformer, on matrices in C order. __init__.py binds them to PyTorch.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/dtypes.h"

namespace {

using Size = std::int64_t;

template <typename T>
void softmax_row(const T* x, T* y, float* powers, Size columns) {
  const float largest = *std::max_element(x, x + columns);
  double sum = 0;
  for (Size i = 0; i < columns; ++i) {
    powers[i] = std::exp(x[i] - largest);
    sum += powers[i];
  }
  const float scale = 1 / sum;
  for (Size i = 0; i < columns; ++i) y[i] = powers[i] * scale;
}

template <typename T>
void softmax(const T* x, T* y, Size rows, Size columns) {
  std::vector<float> powers(columns);
  for (Size row = 0; row < rows; ++row) {
    softmax_row(x + row * columns, y + row * columns, powers.data(), columns);
  }
}

// Also gives each row's scale, which a backward pass needs.
template <typename T>
void rms_norm(const T* x, const T* weight, T* y, float* scales, Size rows, Size columns) {
  constexpr double kEpsilon = 1e-6;
  for (Size row = 0; row < rows; ++row, x += columns, y += columns) {
    double squares = 0;
    for (Size i = 0; i < columns; ++i) squares += x[i] * x[i];
    const float scale = 1 / std::sqrt(squares / columns + kEpsilon);
    for (Size i = 0; i < columns; ++i) y[i] = x[i] * scale * weight[i];
    scales[row] = scale;
  }
}

template <typename T>
void swiglu(const T* gate, const T* up, T* y, Size rows, Size columns) {
  for (Size i = 0; i < rows * columns; ++i) y[i] = gate[i] / (1 + std::exp(-gate[i])) * up[i];
}

}  // namespace

#define EXPORT_KERNELS(T, dtype)                                                               \
  extern "C" void softmax_##dtype(const T* x, T* y, Size rows, Size columns) {                 \
    softmax(x, y, rows, columns);                                                              \
  }                                                                                            \
  extern "C" void rms_norm_##dtype(const T* x, const T* weight, T* y, float* scales,           \
                                   Size rows, Size columns) {                                  \
    rms_norm(x, weight, y, scales, rows, columns);                                             \
  }                                                                                            \
  extern "C" void swiglu_##dtype(const T* gate, const T* up, T* y, Size rows, Size columns) {  \
    swiglu(gate, up, y, rows, columns);                                                        \
  }

EXPORT_KERNELS(float, float32)
EXPORT_KERNELS(BFloat16, bfloat16)
