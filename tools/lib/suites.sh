# shellcheck shell=bash
# Installs the benchmark tools whose suites the tests and tools/benchmark run. Each prints a prefix.

source "$(dirname "${BASH_SOURCE[0]}")/provision.sh"

install_python_tool() {
  python -I -m venv --without-pip "$1" && install_python_packages "$1" --compile-bytecode "${@:2}"
}

pytest_benchmark() {
  provide pytest-benchmark install_python_tool pytest==9.2.0 pytest-benchmark==5.3.1
}

google_benchmark() {
  conda_prefix google-benchmark benchmark=1.9.5
}

# Debian 12 has 1.7, whose flags differ.
debian_google_benchmark() {
  echo "$(debian_tree debian-google-benchmark --for-this-system libbenchmark-dev)/usr"
}

# The project's compare.py, and a Python for it.
google_benchmark_tools() {
  echo "$(debian_tree google-benchmark-tools libbenchmark-tools)/usr"
}

scipy() {
  provide scipy install_python_tool scipy==1.17.1
}

install_triton() {
  python -I -m venv --without-pip "$1" && install_python_packages "$@" &&
    # Compiles what is used, which is a fraction of the whole.
    MPLCONFIGDIR=$1 "$1/bin/python" -I -c "import triton.testing, pandas, matplotlib.pyplot"
}

triton() {
  provide triton install_triton triton==3.9.0 pandas==3.1.2 matplotlib==3.11.2
}
