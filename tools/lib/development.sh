# shellcheck shell=bash
# Puts the tools for developing this repository on PATH, installing them on first use.

source "$(dirname "${BASH_SOURCE[0]}")/provision.sh"

install_development() {
  install_conda_prefix "$1" python=3.12 pip actionlint=1.7.12 buildifier=8.5.1 &&
    install_python_packages "$@"
}

mapfile -t requirements < <(grep -v '^#' "$(dirname "${BASH_SOURCE[0]}")/requirements.txt")
development=$(provide development install_development "${requirements[@]}")
export PATH="$development/bin:$PATH" PYTHONPATH="$PWD/harness:$PWD"
