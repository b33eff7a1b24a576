#!/usr/bin/env bash
# Fuzzes a reader with stable Rust. It needs `cargo install --locked cargo-fuzz`.
#
#   fuzz/run.sh TARGET SECONDS      a failing input is left in fuzz/artifacts/TARGET
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

(($# == 2)) || fail "usage: fuzz/run.sh TARGET SECONDS"
corpus=fuzz/corpus/$1
if [[ $1 == trace && ! -d $corpus ]]; then
  mkdir -p "$corpus"
  cp tests/traces/*.bin "$corpus"
  for seed in {1..12}; do
    cargo run --quiet --package iotrace-simulator -- job --ranks 3 --seed "$seed" -o "$corpus/$seed"
  done
fi

# The readers have no unsafe code for a sanitizer to check. Overflow checks are on.
cp Cargo.lock fuzz/
RAYON_NUM_THREADS=1 cargo fuzz run --sanitizer none --codegen-units 16 "$1" -- \
  -max_total_time="$2" -max_len=16384 -len_control=0 -timeout=20 -rss_limit_mb=1024 -malloc_limit_mb=512
