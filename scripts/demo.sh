#!/usr/bin/env bash
# Builds iotrace, traces the benchmark once healthy and once with a fault, and shows both analyses.
#
#   scripts/demo.sh [FAULT]     FAULT is late-arrival, or another from `iotrace-bench --help`
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

fault=${1:-late-arrival}
bin=$target/release
demo=$target/demo

scripts/setup.sh demo
heading "Building"
cargo build --locked --release --package iotrace --package iotrace-interpose --package iotrace-bench

mpi_on_one_machine
mkdir -p "$demo"
cd "$demo"

# trace_and_analyze NAME BENCHMARK_OPTIONS...
trace_and_analyze() {
  local trace=$1.bin
  shift
  rm -f "$trace"
  echo "\$ LD_PRELOAD=libiotrace.so IOTRACE_OUTPUT=$trace mpirun -n 2 iotrace-bench -fname array.dat $*"
  # The loader splits LD_PRELOAD at spaces, which the path to the repository may hold.
  LD_LIBRARY_PATH=$bin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} LD_PRELOAD=libiotrace.so \
    IOTRACE_OUTPUT=$demo/$trace "${MPIRUN:-mpirun}" -n 2 "$bin/iotrace-bench" -fname array.dat "$@" | cat
  rm -f array.dat
  printf '\n$ analyze %s\n' "$trace"
  "$bin/analyze" "$trace"
}

heading "A healthy run"
trace_and_analyze healthy --size 256x256x256 --verify
heading "A run with a fault: $fault"
trace_and_analyze fault --fault "$fault"

heading "Now trace a program of your own"
printf '  LD_PRELOAD=%q mpirun -n 4 ./app\n  %q trace.bin\n' "$bin/libiotrace.so" "$bin/analyze"
echo "The two traces are in $demo."
