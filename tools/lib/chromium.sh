# shellcheck shell=bash
# Supplies Chromium from Debian, where the machine has none.

source "$(dirname "${BASH_SOURCE[0]}")/provision.sh"

install_chromium_launcher() {
  local libraries="$2/usr/lib/$HOSTTYPE-linux-gnu"
  mkdir -p "$1"
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
    "$libraries:$libraries/pulseaudio:$2/lib/$HOSTTYPE-linux-gnu" "$2/usr/lib/chromium/chromium" \
    >"$1/chromium"
  chmod +x "$1/chromium"
}

# The report's page is tested in a real browser.
require_chromium() {
  [[ -n ${BENCHPLAN_CHROMIUM:-} ]] && return
  type -P chromium >/dev/null && return
  local tree
  tree=$(debian_tree chromium --for-this-system chromium chromium-common)
  export BENCHPLAN_CHROMIUM
  BENCHPLAN_CHROMIUM=$(provide chromium-launcher install_chromium_launcher "$tree")/chromium
}
