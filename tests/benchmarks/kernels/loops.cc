// Small loops behind PADDING bytes of code that never runs. REPEATS=11 is 10% more work than 10.
#include <cstdint>
#include <cstdlib>

#include "benchplan/bench.h"

#define TEXT(number) #number
#define SKIP(bytes) ".skip " TEXT(bytes)

// Stands for an unrelated function. A real one, the compiler might put after the loops.
asm(".text\n" SKIP(PADDING));

constexpr int kSize = 1024;
alignas(4096) std::uint32_t words[kSize];
alignas(4096) unsigned char bytes[kSize];
volatile int size = kSize;

__attribute__((noinline)) std::uint32_t sum(int count) {
  std::uint32_t total = 0;
  for (int at = 0; at < count; ++at) total += words[at];
  return total;
}

__attribute__((noinline)) std::uint32_t count_spaces(int count) {
  std::uint32_t spaces = 0;
  for (int at = 0; at < count; ++at) spaces += bytes[at] == ' ';
  return spaces;
}

__attribute__((noinline)) std::uint32_t find(int count) {
  int at = 0;
  while (at < count && bytes[at] != '\n') ++at;
  return at;
}

__attribute__((noinline)) std::uint32_t widen(int count) {
  // Stands for an unrelated edit in the loop's own function. The hint keeps it before the loop.
  if (__builtin_expect(size < 0, true)) asm volatile(SKIP(PADDING));
  for (int at = 0; at < count; ++at) words[at] = bytes[at] * 3;
  return words[0];
}

int main() {
  namespace bench = benchplan::bench;
  const int repeats = std::atoi(std::getenv("REPEATS"));
  const auto time = [&](const char* name, std::uint32_t (*loop)(int)) {
    bench::time(name, [&] {
      for (int repeat = 0; repeat < repeats; ++repeat) bench::do_not_optimize(loop(size));
    });
  };
  time("sum", sum);
  time("count", count_spaces);
  time("find", find);
  time("widen", widen);
}
