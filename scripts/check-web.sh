#!/usr/bin/env bash
# Checks the types, style and formatting of the HTML report's script and style sheets.
#
#   scripts/check-web.sh [--write]     with --write, formats them too
#
# Only this check needs Node. Building iotrace does not.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

packages=(typescript@5.9.3 @biomejs/biome@2.6.11)
tools=$target/web-tools

has npm || fail "npm is not on PATH. Install Node (Debian: apt-get install npm) and try again."
if [[ $(cat "$tools/installed" 2>/dev/null) != "${packages[*]}" ]]; then
  mkdir -p "$tools"
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$tools" "${packages[@]}"
  echo "${packages[*]}" >"$tools/installed"
fi

cd analyzer/web
"$tools/node_modules/.bin/biome" check --error-on-warnings "$@"
"$tools/node_modules/.bin/tsc"
# The page joins the modules by dropping their imports line by line.
! grep -n '^import .*[^;]$' js/*.js || fail "keep each import on one line."
