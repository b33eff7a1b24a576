#!/usr/bin/env bash
# `cargo install` of the last commit from a git URL, where no MPI compiler works.
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

"$repository/scripts/setup.sh" only jq
command_for mpicc false
MPICC=false cargo install --locked --git "file://$repository" --root installed iotrace

unset IOTRACE_LIBRARY XDG_CACHE_HOME
export HOME=$scratch/home PATH=$scratch/installed/bin:/usr/bin:/bin
[[ $(iotrace lib) == "$HOME"/.cache/iotrace/*/libiotrace.so ]] || fail "the library is not unpacked"
iotrace doctor -- mpirun.mpich
iotrace run -- dd if=/dev/zero of=out.dat bs=4096 count=10
expect "the installed command traces" trace.bin 'data.posix.bytes_written == 40960'
