# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the root of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Holds what Debian lacks. It lies outside the clone, so that every checkout shares it.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hsarr

fail() {
  echo "$*" >&2
  exit 2
}

# configure DIR [CMAKE_ARGUMENT...]
# A unity build parses each target's headers once, which is most of the work. A target opts out by setting its
# UNITY_BUILD property to OFF.
configure() {
  cmake -S . -B "$1" -G Ninja --log-level=WARNING -DHSARR_CACHE_DIR="$cache" \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "${@:2}"
}

# build DIR [TARGET...]
build() {
  ninja -C "$1" -j "$(nproc)" "${@:2}"
}
