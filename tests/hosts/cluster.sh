#!/usr/bin/env bash
# Runs a command on the first of two hosts that are made of namespaces, and ends them with it.
#
#   cluster.sh STATE COMMAND...
#
# node0 and node1 share the file system, but each has its own name, network, monotonic clock,
# /dev/shm and $IOTRACE_SPOOL. The spools are kept in STATE/node0 and STATE/node1 from one call to
# the next. $RSH is their `ssh`: `$RSH node1 COMMAND` runs a command with a bare environment.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

become() {
  hostname "$1"
  mkdir -p "$CLUSTER/$1"
  chmod 700 "$CLUSTER/$1"
  mount --bind "$CLUSTER/$1" "$IOTRACE_SPOOL"
  mount -t tmpfs shm /dev/shm
  ip link set lo up
}

case $1 in
  --first)
    shift
    printf '127.0.0.1 localhost\n10.77.0.1 node0\n10.77.0.2 node1\n' >"$CLUSTER/hosts"
    mount --bind "$CLUSTER/hosts" /etc/hosts
    read -r SECOND < <(unshare --net --uts --mount --time --monotonic 86400 --fork "$0" --second)
    become node0
    ip link add eth0 type veth peer name eth0 netns "$SECOND"
    ip address add 10.77.0.1/24 dev eth0
    ip link set eth0 up
    export SECOND RSH=${0%/*}/rsh.sh
    "$RSH" node1 'ip address add 10.77.0.2/24 dev eth0 && ip link set eth0 up'
    # Network libraries read /sys, which shows the network that it was mounted in.
    mount -t sysfs sys /sys
    wait_for_link='until grep -qx up /sys/class/net/eth0/operstate; do sleep 0.01; done'
    sh -c "$wait_for_link"
    "$RSH" node1 "$wait_for_link"
    # Not `exec`: the first process of a namespace ignores signals.
    "$@"
    ;;
  --second)
    become node1
    mount -t sysfs sys /sys
    echo $$
    exec sleep infinity
    ;;
  *)
    export CLUSTER=$1
    shift
    as_root=()
    ((EUID == 0)) || as_root=(--map-root-user)
    exec unshare "${as_root[@]}" --net --uts --mount --pid --mount-proc --kill-child "$0" --first "$@"
    ;;
esac
