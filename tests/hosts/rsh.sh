#!/usr/bin/env bash
# The `ssh` of cluster.sh: runs a command line on node1, in / and with a bare environment.
set -euo pipefail
while [[ $1 == -* ]]; do shift; done
[[ $1 == node1 ]] || { echo "rsh.sh: no host $1" >&2 && exit 255; }
shift
exec nsenter --target "$SECOND" --net --uts --mount --time \
  env --ignore-environment PATH="$PATH" HOME="$CLUSTER" sh -c "$*"
