#!/usr/bin/env bash
# conda-forge's MPICH 5. With `_abi`, programs are built for the standard ABI of MPI 5.
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

"$repository/scripts/setup.sh" only jq
mpi=$(conda_environment mpich5 'mpich=5.0.2=h*')
export MPICH_CC=gcc MPICH_FC=gfortran UCX_TLS=self,sm FI_TCP_IFACE=lo
command_for mpicc.mpich "$mpi/bin/mpicc${1:-}" "-Wl,-rpath,$mpi/lib"
command_for mpirun.mpich "$mpi/bin/mpirun"
check_mpi mpich 'MPICH.*5\\.'
readelf --dynamic planted | grep -F "[libmpi${1:-}.so"
iotrace doctor --mpicc mpicc.mpich -- "$mpi/bin/mpirun"
