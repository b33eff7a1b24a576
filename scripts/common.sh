# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the repository.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
# shellcheck disable=SC2034 # The scripts that source this file use it.
target=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")

has() { type -P "$1" >/dev/null; }

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

heading() { printf '\n== %s\n' "$*"; }

# Keeps both MPIs on loopback, and lets Open MPI run as root and with more ranks than cores.
mpi_on_one_machine() {
  export HYDRA_IFACE=lo OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=self,vader
  export OMPI_MCA_rmaps_base_oversubscribe=1
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

# With the profile and features of `cargo test`, so that each dependency is built once.
build_product() {
  cargo build --locked --release --workspace --bins --tests
  # The library that users get is the one that the program carries.
  "$target/release/iotrace" lib --dir "$target/release" >/dev/null
}

# build_bench mpich|openmpi: leaves $target/MPI/release/iotrace-bench.
# Each MPI has its own target folder, as mpi-sys ignores a new MPICC.
build_bench() {
  MPICC=mpicc.$1 cargo build --locked --release --package iotrace-bench --target-dir "$target/$1"
}

# conda_environment NAME PACKAGE...: prints the folder of conda-forge's packages, fetched once.
conda_environment() {
  local folder=$target/conda/$1
  shift
  if [[ $(cat "$folder/installed" 2>/dev/null) != "$*" ]]; then
    has micromamba || fail "micromamba is needed to fetch $*. See https://mamba.readthedocs.io"
    echo "Fetching from conda-forge: $*" >&2
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 ||
      fail "could not fetch $*"
    echo "$*" >"$folder/installed"
  fi
  echo "$folder"
}
