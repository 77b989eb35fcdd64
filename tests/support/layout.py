"""A C++ kernel whose made-up time says where it lies in its cache line, so verdicts are sure."""

_KERNEL = """
#include <cstdint>
#include <cstdio>

// In one section, so that no linker can part them.
asm(R"(.pushsection .text.moved, "ax"; .balign 64; .skip %d; .popsection)");
extern "C" __attribute__((section(".text.moved"))) void kernel() {
  const int place = reinterpret_cast<std::uintptr_t>(&kernel) %% 64;
  std::printf(R"({"type": "net", "metric": "time", "unit": "ms", "value": %%d})" "\\n", 10 + place);
}
"""
MAIN = 'extern "C" void kernel();\nint main() { kernel(); }\n'


def kernel_after(padding):
    """It takes 10 ms at the start of a line, and 1 ms more for each byte further."""
    return _KERNEL % padding
