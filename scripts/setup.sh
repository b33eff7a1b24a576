#!/usr/bin/env bash
# Installs what is missing, on Debian or Ubuntu.
#
#   scripts/setup.sh          for the tests: Debian packages, and Python ones in target/venv
#   scripts/setup.sh demo     only what builds and runs the benchmark
#   scripts/setup.sh cases    what the cases of tests/causes need beyond that, to be run anew
#   scripts/setup.sh only PACKAGE...
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

build_packages=(build-essential libclang-dev)
mpi_packages=(libopenmpi-dev openmpi-bin)
test_packages=(
  chromium
  gfortran
  hdf5-helpers
  iproute2
  libfuse3-dev
  libhdf5-dev
  libhdf5-mpich-dev
  libhdf5-openmpi-dev
  libjemalloc2
  libmpich-dev
  libnetcdf-dev
  libnetcdf-mpi-dev
  python3-h5py-mpi
  libpnetcdf-dev
  zlib1g-dev
  mpich
  npm
  procps
  python3-mpi4py
  python3-numpy
  python3-venv
  shellcheck
  strace
  time
)
case_packages=(
  moosefs-chunkserver
  moosefs-client
  moosefs-master
  nco
  python3-dask
  python3-gdal
  python3-h5py
  python3-netcdf4
  python3-pandas
  python3-torch
  python3-xarray
  python3-zarr
  vde-switch
  vde-wirefilter
)

# Also true of a package whose command came another way, such as Ubuntu's chromium.
installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]] ||
    has "$1"
}

install_packages() {
  local package missing=() as_root=()
  if ! has apt-get; then
    echo "This is not Debian or Ubuntu. Going on as if the equivalents of these were installed: $*"
    return
  fi
  for package; do installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    as_root=(sudo)
    echo "Missing packages: ${missing[*]}"
    if ! has sudo || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
      fail "no rights to install them. Have this run as root, then try again:
  apt-get update && apt-get install ${missing[*]}"
    fi
  fi
  echo "Installing with apt-get: ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_packages() {
  local venv=$target/venv
  cmp --silent scripts/requirements.txt "$venv/requirements.txt" && return
  echo "Installing scripts/requirements.txt into $venv"
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement scripts/requirements.txt
  cp scripts/requirements.txt "$venv/requirements.txt"
}

has cargo || fail "cargo is not on PATH. Install Rust from https://rustup.rs and try again."
case ${1:-tests} in
  demo)
    if has "${MPICC:-mpicc}"; then mpi_packages=(); fi
    install_packages "${build_packages[@]}" "${mpi_packages[@]}"
    ;;
  tests)
    install_packages "${build_packages[@]}" "${mpi_packages[@]}" "${test_packages[@]}"
    install_python_packages
    ;;
  cases) install_packages "${case_packages[@]}" ;;
  only) install_packages "${@:2}" ;;
  *) fail "usage: scripts/setup.sh [demo | cases | only PACKAGE...]" ;;
esac
