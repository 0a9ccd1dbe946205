#!/usr/bin/env bash
# Bookkeeping stays bounded with many threads, many call sites and a huge heap.
set -euo pipefail
# shellcheck source=tests/stress/common.sh
source "$(dirname "$0")/common.sh"

for case in threads sites busy-sites huge-heap ten-times; do
    under_shim MCXT_POLICY=auto bounds "$case"
done
for type in aset slab; do
    for case in sites busy-sites; do
        under_shim "MCXT_RULES=$type fn=hop_*" bounds "$case"
    done
done
for type in "${types[@]}"; do
    under_shim "MCXT_POLICY=$type" bounds ten-times
done
finish
