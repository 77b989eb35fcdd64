# shellcheck shell=bash
# Installs tools into a per-user cache, once, without root. Sourced by the launchers in tools/.

BENCHPLAN_USER_CACHE="${XDG_CACHE_HOME:-$HOME/.cache}/benchplan"
BENCHPLAN_TOOLS="$BENCHPLAN_USER_CACHE/tools"
BENCHPLAN_CHECKOUT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)

die() {
  printf '%s\n' "$@" >&2
  exit 2
}

# provide NAME COMMAND...: runs `COMMAND FOLDER ...` unless it has succeeded before; prints FOLDER.
# The marker is written last and under the lock, so an interrupted run is simply redone.
provide() {
  local name=$1 installer=$2 folder
  shift 2
  folder="$BENCHPLAN_TOOLS/$name-$(printf '%s\n' "$@" | cksum | cut -d' ' -f1)"
  if [[ ! -e $folder/.ready ]]; then
    mkdir -p "$BENCHPLAN_TOOLS" || die "Point XDG_CACHE_HOME at a folder that you can write to."
    (
      flock 9
      [[ -e $folder/.ready ]] && exit 0
      echo "Installing $name into $folder (first run only)" >&2
      rm -rf "$folder"
      "$installer" "$folder" "$@" >&2 && touch "$folder/.ready"
    ) 9>"$folder.lock" </dev/null || die "Could not install $name. Run the command again to retry."
  fi
  printf '%s\n' "$folder"
}

# Prints the first Python that is new enough for our installers.
find_python() {
  local name
  for name in python3 python python3.{14..10}; do
    "$name" -I -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && type -P "$name" && return
  done
  return 1
}

find_conda() {
  local tool
  for tool in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    [[ -n $tool ]] && type -P "$tool" && return
  done
  return 1
}

# run_installer PYTHON ARGUMENT...: see install.py.
run_installer() {
  env -u PYTHONHOME PYTHONPATH="$BENCHPLAN_CHECKOUT/harness" \
    "$1" -B "$BENCHPLAN_CHECKOUT/tools/lib/install.py" "$BENCHPLAN_USER_CACHE" "${@:2}"
}

install_conda_prefix() {
  local program
  if program=$(find_python); then
    run_installer "$program" conda "$@"
  elif program=$(find_conda); then
    CONDA_PKGS_DIRS="$BENCHPLAN_USER_CACHE/downloads" CONDA_REGISTER_ENVS=false \
      CONDA_ALWAYS_SOFTLINK=false MAMBA_ALWAYS_SOFTLINK=false \
      flock "$BENCHPLAN_USER_CACHE/downloads.lock" \
      "$program" create --yes --quiet --no-pin --override-channels --channel conda-forge --prefix "$@"
  else
    die "Python 3.10 or later is needed, and none is on PATH. Install one."
  fi
}

# install_python_packages PREFIX ARGUMENT...: `uv pip install`, for the Python in PREFIX.
install_python_packages() {
  run_installer "$1/bin/python" pip "$@"
}

# conda_prefix NAME SPEC...: prints the prefix of a conda-forge environment.
conda_prefix() {
  provide "$1" install_conda_prefix "${@:2}"
}

# Prints the Debian mirror that this machine is set up for; nothing on other systems.
debian_mirror() (
  # shellcheck disable=SC1091
  source /etc/os-release 2>/dev/null && [[ $ID == debian ]] || exit 0
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: ${VERSION_CODENAME:-}" "Component: main" | sed -n '\#/debian/$#{p;q}'
)

install_debian_tree() (
  local tree=$1 state=$1/.apt suite=forky mirror package
  shift
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die "These packages come from Debian, and no Debian mirror is set up: $*"
  mkdir -p "$state"/{lists/partial,cache/archives/partial,parts} && cd "$state/cache/archives" || exit
  touch "$state/status"
  if [[ $1 == --for-this-system ]]; then
    # shellcheck disable=SC1091
    suite=$(source /etc/os-release && echo "$VERSION_CODENAME")
    cp /var/lib/dpkg/status "$state/status"
  fi
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
    >"$state/sources.list"
  # The system's hooks would act on the system's own cache, so they are cleared.
  printf '#clear %s;\n' APT::Update::Post-Invoke APT::Update::Post-Invoke-Success >"$state/apt.conf"
  local apt=(apt-get -qq -c "$state/apt.conf" "-oDir::Etc::SourceList=$state/sources.list"
    "-oDir::Etc::SourceParts=$state/parts" "-oDir::State::Lists=$state/lists"
    "-oDir::State::status=$state/status" "-oDir::Cache=$state/cache" -oDebug::NoLocking=true
    "-oAPT::Sandbox::User=$(id -un)" -oAcquire::Retries=3)
  "${apt[@]}" --error-on=any update || exit
  if [[ $1 == --* ]]; then
    "${apt[@]}" install --reinstall --yes --download-only --no-install-recommends "${@:2}" || exit
  else
    "${apt[@]}" download "$@" || exit
  fi
  for package in *.deb; do
    dpkg -x "$package" "$tree" || exit
  done
  rm -rf "$state"
)

# debian_tree NAME [OPTION] PACKAGE...: prints a folder holding packages of Debian forky.
#   --with-dependencies   with all that they need
#   --for-this-system     of this system's release instead, with what it lacks of their needs
debian_tree() {
  provide "$1" install_debian_tree "${@:2}"
}
