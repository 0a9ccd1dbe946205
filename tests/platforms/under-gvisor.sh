#!/bin/sh
# Usage: under-gvisor.sh RUNSC COMMAND...
#
# Runs a command in a gVisor sandbox that has no network.  It sees this machine's files, and what
# it writes is lost when it ends.
set -eu
runsc=$1
shift
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT

[ "$(id -u)" = 0 ] && user= || user=--rootless
"$runsc" ${user:+"$user"} --root="$state" --network=none --ignore-cgroups "do" "$@"
