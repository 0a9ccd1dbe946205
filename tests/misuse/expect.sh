# shellcheck shell=bash
# shellcheck disable=SC2034 # The variables are for the tests.
# Sourced by the misuse tests, which run from the build folder.
set -u
ulimit -c 0
shim=${TEST_SHIM:?names the shim to test}
program=tests/misuse/misuse
failed=0

# A slab's, an aset's, pages of its own, a mapping of its own, and more than any cache keeps.
small=48 medium=5000 large=300000 mapped=2097152 huge=67108864
every_size="$small $medium $large $mapped $huge"
every_policy='auto aset generation slab bump'

# Extra NAME=VALUE words for the program's environment.
settings=()

# outcome POLICY NAME SIZE THREAD: prints how a run ended, in the form that expect() takes.
outcome() {
    local policy=$1 preload=$shim said status address
    shift
    [[ $policy == glibc ]] && preload=
    said=$(timeout 20 env LD_PRELOAD="$preload" MCXT_POLICY="$policy" "${settings[@]}" \
        "$program" "$@" 2>&1)
    status=$?
    address=${said%%$'\n'*}
    said=${said#"$address"}
    said=${said//"$address"/ADDRESS}
    said=${said/$'\n'survived/ later}
    said=${said//$'\n'/ }
    ((status > 128)) && status=SIG$(kill -l $status)
    echo "$status$said"
} 2>/dev/null

# expect NAME SIZES POLICIES THREADS OUTCOME...: every combination must end in one of the outcomes.
#
# An outcome is a glob.  It has the signal or exit status, then "later" if the program got past
# the misuse itself, then all of stderr.  SIZE stands for the allocation's size.
expect() {
    local name=$1 sizes=$2 policies=$3 threads=$4 size policy thread seen wanted
    shift 4
    for size in $sizes; do
        for policy in $policies; do
            for thread in $threads; do
                seen=$(outcome "$policy" "$name" "$size" "$thread")
                for wanted; do
                    # shellcheck disable=SC2053 # It is meant as a glob.
                    [[ $seen == ${wanted//SIZE/$size} ]] && continue 2
                done
                echo "FAILED: $name $size $thread, $policy: got \"$seen\", wanted \"$*\""
                failed=1
            done
        done
    done
    echo "ran: $name; $sizes; $policies; $threads"
}

# everywhere NAME SIZES OUTCOME...: the same, under each policy and from both threads.
everywhere() {
    expect "$1" "$2" "$every_policy" 'owner other' "${@:3}"
}
