#!/usr/bin/env bash
# Builds for 64-bit Arm, and runs the analyzer and the hazard cases that need no MPI under qemu.
# Another architecture must be refused.
# shellcheck source=tests/platforms/common.sh
source "$(dirname "$0")/common.sh"

"$repository/scripts/setup.sh" only qemu-user g++-aarch64-linux-gnu libc6-dev-arm64-cross
triple=aarch64-unknown-linux-gnu
rust=$(conda_environment rust rust=1.94.0 "rust-std-$triple=1.94.0")
# cross TARGET [OPTION]. The library that the analyzer carries is optimised whatever this says.
cross() {
  PATH=$rust/bin:$PATH CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    CARGO_PROFILE_RELEASE_OPT_LEVEL=0 cargo build --release --quiet --locked --target "$@" \
    --manifest-path "$repository/Cargo.toml" --package iotrace --target-dir "$target/aarch64"
}
on_arm() { qemu-aarch64 -L /usr/aarch64-linux-gnu "$target/aarch64/$triple/release/iotrace" "$@"; }

cross $triple
IOTRACE_LIBRARY=$(unset IOTRACE_LIBRARY && on_arm lib --dir "$scratch/lib") hazards --aarch64

trace=$repository/tests/traces/version-1.bin
diff <(on_arm analyze "$trace") <(iotrace analyze "$trace")
echo "PASS the analyzer gives the same report"

# The standard library for it is not here, so other crates fail too.
! cross powerpc64le-unknown-linux-gnu --keep-going 2>refusal || fail "POWER is not refused"
grep --quiet 'supports only Linux with glibc, on x86-64 or 64-bit Arm' refusal || fail "$(cat refusal)"
echo "PASS another architecture is refused, with the reason"
