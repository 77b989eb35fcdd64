// A Google Benchmark suite that knows nothing of benchplan. It has SIZE benchmarks. Each repeats
// its work 10 times in an iteration, but for the one that SLOWER names, which repeats it 11 times.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace {

using Numbers = std::vector<unsigned>;

size_t Sort(const Numbers& numbers) {
  Numbers copy = numbers;
  std::sort(copy.begin(), copy.end());
  return copy.front();
}

size_t Hash(const Numbers& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), size_t{0},
                         [](size_t hash, unsigned n) { return (hash ^ n) * 0x100000001b3; });
}

size_t Insert(const Numbers& numbers) {
  std::map<unsigned, int> counts;
  for (unsigned n : numbers) ++counts[n];
  return counts.size();
}

size_t Format(const Numbers& numbers) {
  std::string text;
  for (unsigned n : numbers) text += std::to_string(n);
  return text.size();
}

void Run(benchmark::State& state, size_t (*work)(const Numbers&), int length, int repeats) {
  Numbers numbers(length);
  std::generate(numbers.begin(), numbers.end(), std::mt19937());
  for (auto _ : state) {
    for (int repeat = 0; repeat < repeats; ++repeat) {
      benchmark::DoNotOptimize(numbers);
      benchmark::DoNotOptimize(work(numbers));
    }
  }
  state.SetItemsProcessed(state.iterations() * length);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, size_t (*)(const Numbers&)> kinds = {
      {"sort", Sort}, {"hash", Hash}, {"insert", Insert}, {"format", Format}};
  const int steps = std::atoi(std::getenv("SIZE")) / kinds.size() - 1;
  for (const auto& [kind, work] : kinds) {
    for (int step = 0; step <= steps; ++step) {
      // From 16 to 80 in a suite of any size, so that a larger one has more calls, not longer ones.
      const int length = 16 + 64 * step / steps;
      const std::string name = kind + "/" + std::to_string(length);
      const int repeats = name == std::getenv("SLOWER") ? 11 : 10;
      benchmark::RegisterBenchmark(name.c_str(), Run, work, length, repeats);
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
