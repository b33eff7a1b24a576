#!/usr/bin/env bash
# conda-forge's Open MPI 5, with OMPIO and ROMIO, and on two hosts.
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

"$repository/scripts/setup.sh" only jq iproute2
mpi=$(conda_environment openmpi5 'openmpi=5.0.11=h*')
# It refuses a network that is only a loopback, so all of this runs on hosts made of namespaces.
if [[ ${1:-} != --inside ]]; then
  "$repository/tests/hosts/cluster.sh" "$scratch" "$repository/tests/platforms/openmpi5.sh" --inside
  exit
fi
unset OMPI_MCA_oob_tcp_if_include OMPI_MCA_rmaps_base_oversubscribe
export OMPI_CC=gcc OMPI_MCA_btl=self,sm OMPI_MCA_pml=ob1 PRTE_MCA_prte_if_include=eth0
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
command_for mpicc.openmpi "$mpi/bin/mpicc"
command_for mpirun.openmpi "$mpi/bin/mpirun"
check_mpi openmpi 'Open MPI v5'
iotrace doctor -- "$mpi/bin/mpirun"

romio=$("$mpi/bin/ompi_info" | grep -oP 'MCA io: \Kromio\d*')
OMPI_MCA_io=$romio timeout 120 iotrace run -q -o romio.bin -- mpirun.openmpi -n 2 ./planted healthy out.dat
expect "ROMIO is traced" romio.bin \
  'data | (tostring | contains("romio_ds_write")) and .mpiio.bytes_written == .posix.bytes_written'

export OMPI_MCA_btl=self,tcp PRTE_MCA_plm_ssh_agent=$RSH
timeout 120 iotrace run -q -o hosts.bin -- \
  "$mpi/bin/mpirun" -host node0,node1 --bind-to none ./planted healthy out.dat
expect "the library reaches another host" hosts.bin '.job.complete and (.hosts | length) == 2'
