#!/usr/bin/env bash
# Memory runs out: one system call at a time, and then under each kind of ulimit.
set -euo pipefail
# shellcheck source=tests/stress/common.sh
source "$(dirname "$0")/common.sh"

limit_kib=65536

for setting in MCXT_POLICY={auto,jemalloc} "${types[@]/#/MCXT_POLICY=}" "$mixed_rules" MCXT_CHECK=1 \
    "${page_settings[@]}"; do
    under_debug_shim "$setting" faults
done
for policy in auto jemalloc "${types[@]}"; do
    for option in -v -d; do
        echo "== $policy under ulimit $option"
        attempt sh -c "ulimit $option $limit_kib"' && exec env "$@"' sh \
            LD_PRELOAD="$shim" MCXT_POLICY="$policy" "$programs/exhaust"
    done
done
finish
