#!/usr/bin/env bash
# Builds for 64-bit Arm, and runs the hazard cases that need no MPI under qemu.
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

"$repository/scripts/setup.sh" only qemu-user g++-aarch64-linux-gnu libc6-dev-arm64-cross
triple=aarch64-unknown-linux-gnu
rust=$(conda_environment rust rust=1.94.0 "rust-std-$triple=1.94.0")
cross() {
  PATH=$rust/bin:$PATH CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    cargo "$@" --quiet --locked --manifest-path "$repository/Cargo.toml" \
    --target $triple --target-dir "$target/aarch64"
}

cross build --release --package iotrace-interpose
IOTRACE_LIBRARY=$target/aarch64/$triple/release/libiotrace.so hazards --aarch64

cross check --package iotrace
echo "PASS the analyzer compiles"
