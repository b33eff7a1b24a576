#!/usr/bin/env bash
# Open MPI with ROMIO in place of its own OMPIO.
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

"$repository/scripts/setup.sh" only jq
OMPI_MCA_io=$(ompi_info | grep -oP 'MCA io: \Kromio\d*')
export OMPI_MCA_io
check_mpi openmpi "Open MPI"

timeout 120 iotrace run -q -o funnel.bin -- mpirun.openmpi -n 2 ./planted funnel out.dat
expect "ROMIO's hints are in effect" funnel.bin 'data | tostring | contains("romio_ds_write")'
