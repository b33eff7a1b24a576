#!/usr/bin/env bash
# The standard ABI of MPI 5, as MPICH 5 offers it.
exec "$(dirname "$0")/mpich5.sh" _abi
