#!/usr/bin/env bash
# A real Slurm of one node, in namespaces that have only a loopback and that end with this script.
if [[ ${1:-} != --inside ]]; then
  "$(dirname "$0")/../../scripts/setup.sh" only jq iproute2 slurm-wlm || exit
  as_root=()
  ((EUID == 0)) || as_root=(sudo --preserve-env)
  exec "${as_root[@]}" timeout 600 unshare --net --uts --pid --mount-proc --kill-child "$0" --inside
fi
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || { tail ./*.log; fail "waited in vain for: $*"; }
    sleep 0.1
  done
}
is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
is_drained() { [[ -z $(squeue --noheader) ]]; }

start_slurm() {
  hostname localhost
  ip link set lo up
  # Slurm resolves names only if the host has an address besides 127.0.0.1.
  ip address add 127.0.0.2/8 dev lo
  mkdir state node
  export SLURM_CONF=$scratch/slurm.conf
  sed "s|SCRATCH|$scratch|" "$repository/tests/platforms/slurm.conf" >"$SLURM_CONF"
  slurmctld -D >slurmctld.log 2>&1 &
  slurmd -D >slurmd.log 2>&1 &
  await is_idle
}

# batch SCRIPT [OPTION...]: submits a job, and prints its id.
batch() {
  printf '#!/bin/bash\n%s\n' "$1" | sbatch --parsable --ntasks=2 --output=job-%j.log "${@:2}"
}

# cancel_half_way COMMAND: Slurm ends a cancelled job as it does one at its time limit, with SIGTERM
# and then SIGKILL. The spool is wiped afterwards, as a site's epilogue would.
cancel_half_way() {
  local job
  rm -rf out.dat.half
  job=$(batch "$1")
  await test -d out.dat.half
  scancel "$job"
  await is_drained
  rm -rf "${IOTRACE_SPOOL:?}"/*
}

start_slurm
for mpi in mpich openmpi; do
  "mpicc.$mpi" -O2 "$repository/tests/hosts/gated.c" -o "gated-$mpi"
done
whole='.job.ranks == 2 and .job.complete and data.posix.writes == 400'
export SLURM_MPI_TYPE=pmi2 UCX_TLS=self,sm

IOTRACE_OUTPUT=bare.bin LD_PRELOAD=$IOTRACE_LIBRARY srun -n 2 ./gated-mpich out.dat 100
expect "srun with the bare preload" bare.bin "$whole and .job.runs == 1"
IOTRACE_OUTPUT=pmix.bin LD_PRELOAD=$IOTRACE_LIBRARY srun --mpi=pmix -n 2 ./gated-openmpi out.dat 100
expect "the same under Open MPI and PMIx" pmix.bin "$whole and .job.runs == 1"
srun -n 2 iotrace run -o inside.bin -- ./gated-mpich out.dat 100 2>&1 | tee said.txt
expect "srun iotrace run" inside.bin "$whole and .job.runs == 1"
verdict=$(jq --raw-output '.verdict | "iotrace: " + (.headline, .detail)' report.json)
[[ $(<said.txt) == *"$verdict"*"Next: iotrace analyze inside.bin"* && $(grep -c ^Next said.txt) == 1 ]] ||
  fail "rank 0 did not give the report's verdict once: $verdict"
echo "PASS rank 0 gives the verdict"
iotrace run -o outside.bin -- srun --export=NONE --mpi=pmi2 -n 2 ./gated-mpich out.dat 100
expect "iotrace run -- srun --export=NONE" outside.bin "$whole"
iotrace doctor --mpicc mpicc.mpich -- srun

job=$(batch "export IOTRACE_OUTPUT=steps-%j.bin LD_PRELOAD=$IOTRACE_LIBRARY
  srun ./gated-mpich out.dat 100
  srun ./gated-mpich out.dat 7")
await is_drained
expect "the second of two steps" "steps-$job.bin" '.job.ranks == 2 and data.posix.writes == 28'
expect "the first of two steps" "steps-$job.bin" "$whole" --run $(($(jq .job.run report.json) - 1))

mpicc.mpich -O2 "$repository/tests/workloads/planted.c" -o planted
cc -O2 -shared -fPIC "$repository/tests/workloads/slowdisk.c" -o slowdisk.so
# Slurm keeps its state here, and tune stops when somebody else changes a file in its working folder.
mkdir job
batch "cd job && LD_PRELOAD=$PWD/slowdisk.so iotrace tune --runs 2 -o ../tuned -- srun ../planted funnel out.slow" >/dev/null
await is_drained
expect "tune in an allocation gives srun's ranks a trial's settings" tuned/run-2.bin \
  '.job.ranks == 2 and .job.complete and any(.job.applied[]; .took_effect)'

unfinished='.job.ranks == 2 and (.job.complete | not) and ([.job.unfinished[].ranks[]] | sort) == [0, 1]'
cancel_half_way "srun iotrace run -o cancelled.bin -- ./gated-mpich out.dat 100 never"
expect "a cancelled job keeps every call" cancelled.bin "$unfinished and data.posix.writes == 200"
cancel_half_way "srun iotrace run -o deaf.bin -- env --ignore-signal=TERM ./gated-mpich out.dat 100 never"
expect "so does one that ignores SIGTERM" deaf.bin "$unfinished and data.posix.writes == 200"
cancel_half_way "IOTRACE_OUTPUT=wiped.bin LD_PRELOAD=$IOTRACE_LIBRARY srun ./gated-mpich out.dat 100 never"
expect "with the bare preload, the report says up to when it knows" wiped.bin \
  "$unfinished and any(.warnings[]; contains(\"Known up to\"))"

mkdir archive parts
cp bare.bin pmix.bin inside.bin outside.bin "steps-$job.bin" archive
iotrace export bare.bin -o archive/bare.darshan
echo damaged >archive/bad.darshan
# shellcheck disable=SC2016 # The job expands it.
batch 'iotrace jobs archive --cache cache --shard $SLURM_ARRAY_TASK_ID/3 -o parts/$SLURM_ARRAY_TASK_ID.parquet' \
  --array=1-3 --ntasks=1 >/dev/null
await is_drained
iotrace jobs parts/{1,2,3}.parquet --no-cache --json >merged.json
iotrace jobs archive --no-cache --json | diff - merged.json
jq --exit-status '(.jobs | length) >= 7 and (.skipped | length) == 1' merged.json >/dev/null
echo "PASS the shards of a job array merge into the whole"
