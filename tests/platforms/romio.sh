#!/usr/bin/env bash
# Open MPI with ROMIO in place of its own OMPIO.
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

"$repository/scripts/setup.sh" only jq
OMPI_MCA_io=$(ompi_info | grep -oP 'MCA io: \Kromio\d*')
export OMPI_MCA_io
# This ROMIO crashes in that case without iotrace too.
check_mpi openmpi "Open MPI" --skip mpi_nonblocking

timeout 120 iotrace run -q -o holes.bin -- mpirun.openmpi -n 2 ./planted holes out.dat
expect "ROMIO's data sieving is seen" holes.bin 'data.posix.bytes_read > 0 and data.mpiio.bytes_read == 0'
