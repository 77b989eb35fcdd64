// A matrix-vector product. REPEATS=11 is a build that is 10% slower than REPEATS=10.
// With SETUP, each call gets a new vector.
#include <cstdlib>
#include <vector>

#include "benchplan/bench.h"

int main() {
  namespace bench = benchplan::bench;
  constexpr int kSize = 256;
  const int repeats = std::atoi(std::getenv("REPEATS"));
  std::vector<float> matrix(kSize * kSize, 0.5f), y(kSize);
  const auto setup = [] { return std::vector<float>(kSize, 2.0f); };
  const auto kernel = [&](const std::vector<float>& x) {
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (int row = 0; row < kSize; ++row) {
        float sum = 0;
        for (int column = 0; column < kSize; ++column) sum += matrix[row * kSize + column] * x[column];
        y[row] = sum;
      }
      bench::do_not_optimize(y);
    }
  };
  const char* passes = std::getenv("PASSES");
  for (int pass = passes ? std::atoi(passes) : 1; pass > 0; --pass) {
    const bench::Time options = bench::Time().param("pass", pass);
    if (std::getenv("SETUP")) {
      bench::time("gemv", kernel, options.setup(setup));
    } else {
      bench::time("gemv", [&, x = setup()] { kernel(x); }, options);
    }
  }
}
