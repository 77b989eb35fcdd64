#include <numeric>
#include <vector>

#include "benchplan/bench.h"

namespace bench = benchplan::bench;

int main() {
  const std::vector<int> ones(100000, 1);
  std::vector<int> sums(ones.size());
  const auto total = [&] {
    std::partial_sum(ones.begin(), ones.end(), sums.begin());
    return sums.back();
  };
  bench::time("prefix_sum", total);
  bench::check("total", total() == 100000);
}
