#!/usr/bin/env bash
# Usage: stress.sh [SECONDS [SEED]]
#
# Runs the stress program under each policy and setting, for SECONDS in all: on the shim, on its
# build with assertions, and with a live file.
set -euo pipefail
# shellcheck source=tests/stress/common.sh
source "$(dirname "$0")/common.sh"

report=$(mktemp --suffix=.txt)
live=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$report" "$live"' EXIT

settings=(MCXT_POLICY={auto,auto,auto,jemalloc,system} "${types[@]/#/MCXT_POLICY=}"
    "$mixed_rules" MCXT_CHECK=1 "MCXT_STATS=$report" "MCXT_LIVE=$live" "${page_settings[@]}")
live_settings=("${types[@]/#/MCXT_POLICY=}" "$mixed_rules" MCXT_CHECK=1 "${page_settings[@]}")
cohort_settings=(MCXT_POLICY=auto "MCXT_LIVE=$live" MCXT_BACKGROUND=1)
runs=$((2 * (${#settings[@]} + ${#cohort_settings[@]}) + ${#live_settings[@]}))
each=$(((${1:-12} + runs - 1) / runs))
seed=${2:-1}
for setting in "${settings[@]}"; do
    under_shim "$setting" stress "$each" $((seed++))
    under_debug_shim "$setting" stress "$each" $((seed++))
done
for setting in "${cohort_settings[@]}"; do
    under_shim "$setting" stress "$each" $((seed++)) cohort
    under_debug_shim "$setting" stress "$each" $((seed++)) cohort
done
echo "== with a live file, whose totals must balance at the end"
for setting in "${live_settings[@]}"; do
    MCXT_LIVE=$live under_shim "$setting" stress "$each" $((seed++))
done
MCXT_BACKGROUND=1 MCXT_HUGE_PAGES=1 under_debug_shim MCXT_DECAY=0 stress 1 $((seed++))
for setting in MCXT_POLICY=auto "${page_settings[@]}"; do
    under_shim "$setting" fork_stdio
done
for setting in MCXT_POLICY=auto "${types[@]/#/MCXT_POLICY=}" "${page_settings[@]}"; do
    under_debug_shim "$setting" stalls
done

echo "== every process removed its live file"
attempt rmdir "$live"

echo "== the bursts were busy enough to get arenas of their own"
attempt grep -m1 burst_ "$report"
finish
