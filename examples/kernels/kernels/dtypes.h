// The element types. A kernel computes in float, and rounds once, when it stores.

#ifndef KERNELS_DTYPES_H_
#define KERNELS_DTYPES_H_

#include <cstdint>
#include <cstring>

// The upper half of a float.
class BFloat16 {
 public:
  // Rounds to the nearest, and a tie to the even one.
  BFloat16(float value) {
    std::uint32_t wide;
    std::memcpy(&wide, &value, sizeof wide);
    const bool is_nan = value != value;
    bits_ = is_nan ? 0x7fc0 : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
  }

  operator float() const {
    const std::uint32_t wide = std::uint32_t{bits_} << 16;
    float value;
    std::memcpy(&value, &wide, sizeof value);
    return value;
  }

 private:
  std::uint16_t bits_;
};

#endif  // KERNELS_DTYPES_H_
