# shellcheck shell=bash
# What the stress scripts share.  They run in the build folder.

shim=${TEST_SHIM:-$PWD/libmcxtshim.so}
[[ -f $shim ]] || {
    echo "${0##*/}: there is no $shim: run this in the build folder, after make check" >&2
    exit 1
}
programs=${shim%/*}/tests/stress
debug_shim=$programs/.libs/libmcxtshim-debug.so
failures=0

# shellcheck disable=SC2034 # The scripts use these.
{
    types=(aset generation slab bump)
    page_settings=(MCXT_BACKGROUND=1 MCXT_HUGE_PAGES=1 MCXT_DECAY=0)
    mixed_rules='MCXT_RULES=generation fn=burst_first; bump fn=burst_second arena=second;'
    mixed_rules+='jemalloc size=300..400; system size=500..600; slab size=2K..8K; aset size=..40'
}

# Runs a command, and counts a failure unless it passes or skips.
attempt() {
    local status=0
    "$@" || status=$?
    if ((status == 77)); then
        echo "skipped: this machine's limits are too low"
    elif ((status != 0)); then
        echo "FAILED with status $status"
        failures=$((failures + 1))
    fi
}

# Usage: under_shim SETTING PROGRAM [ARGUMENT...]
under_shim() {
    echo "== $*"
    attempt env LD_PRELOAD="$shim" "$1" "$programs/$2" "${@:3}"
}

# The same, on the build that has assertions.
under_debug_shim() {
    shim=$debug_shim under_shim "$@"
}

finish() {
    exit $((failures > 0))
}
