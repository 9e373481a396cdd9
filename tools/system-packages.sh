#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages named as arguments, if any is missing.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
  echo "Please install this system's equivalent of: $*" >&2
  exit 1
fi
missing=()
for package in "$@"; do
  dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
