# Sourced by every workload's `run`. See ../README.md for the contract.
# shellcheck shell=bash
set -euo pipefail
export LC_ALL=C PATH=/usr/bin:/bin:/usr/sbin PYTHONHASHSEED=0 PYTHONDONTWRITEBYTECODE=1

suite=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
here=$(cd "$(dirname "$0")" && pwd)
name=${here##*/}
build=$suite/../tools/build
cache=$("$build")
readonly SKIPPED=77

# A service adds INPUT_SEED to its seeds, and takes INPUT_PERCENT of its load.
export WORKLOAD_INPUT=${WORKLOAD_INPUT:-default}
case $WORKLOAD_INPUT in
default) export INPUT_SEED=0 INPUT_PERCENT=100 ;;
second) export INPUT_SEED=1000 INPUT_PERCENT=65 ;;
*) echo "$name: WORKLOAD_INPUT is '$WORKLOAD_INPUT', not default or second" >&2; exit 2 ;;
esac

# need PACKAGE...: skip the workload unless these Debian packages are installed.
need() {
    local package
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            { echo "$name: needs the Debian package $package" >&2; exit "$SKIPPED"; }
    done
}

# generated SUFFIX: run the workload's gen.py once and print the path of its output.
generated() {
    local out
    out=$cache/$name-$(cksum <"$here/gen.py" | cut -d' ' -f1).$1
    [[ -e $out ]] || { python3 "$here/gen.py" >"$out.$$" && mv "$out.$$" "$out"; } || return
    echo "$out"
}

# scratch: change to a temporary folder that is removed on exit.
scratch() {
    scratch_dir=$(mktemp -d "$cache/tmp.XXXXXX")
    trap 'rm -rf "$scratch_dir"' EXIT
    cd "$scratch_dir"
}

# tune [-t] [-c CLIENT] PROGRAM [ARG...]: have `mcxt tune` write rules to $TUNE_RULES, for the shim
# $TUNE_SHIM. With a client PROGRAM is a service, and tuning_load.py runs the client for its load.
# $TUNE_PROGRAM is run in place of `mcxt`.
tune() {
    local options drops=1 load=() loader status=0
    read -ra options <<<"${TUNE_OPTIONS:-}"
    [[ $1 != -t ]] || shift # mcxt always follows the whole tree
    if [[ $1 == -c ]]; then
        [[ $here != */bursts/$name && $here != */groups/$name ]] || drops=2
        [[ -n ${scratch_dir:-} ]] || scratch
        mkfifo load-start load-done
        load=("$2" "$drops" load-start load-done)
        shift 2
        if [[ -z ${listens:-} ]]; then
            mkfifo load-requests load-replies
            load+=(load-requests load-replies)
            # Open for both reading and writing, they outlast the client, and so does PROGRAM.
            set -- sh -c 'exec "$@" 0<>load-requests 1<>load-replies' sh "$@"
        fi
        "$suite/tuning_load.py" "${load[@]}" &
        loader=$!
        # shellcheck disable=SC2016 # the load's own shell expands it
        options+=(--load 'echo >load-start; exit "$(cat load-done)"' --settle 0)
    fi
    "${TUNE_PROGRAM:-$suite/../../../scripts/mcxt}" tune --shim "$TUNE_SHIM" -o "$TUNE_RULES" \
        "${options[@]}" -- "$@" || status=$?
    [[ -z ${loader:-} ]] || kill "$loader"
    return "$status"
}

# measure [-t] [-c CLIENT] PROGRAM [ARG...]: run PROGRAM under $PRELOAD and print the JSON line.
# `listens=yes` says that CLIENT reaches PROGRAM by a socket of its own, not by its standard input.
measure() {
    local tool preload=${PRELOAD:-} flags=()
    if [[ -n ${TUNE_RULES:-} ]]; then
        tune "$@"
        return
    fi
    tool=$("$build" measure)
    if [[ $preload == floor ]]; then
        [[ $1 != -t ]] || exit "$SKIPPED" # live.c counts in one process only
        preload=$("$build" live -shared -fPIC -fno-builtin)
        flags+=(-f)
    fi
    [[ -z ${DURATION:-} ]] || flags+=(-v)
    PRELOAD=$preload "$tool" "${flags[@]}" "$@"
}

need gcc libc6-dev python3
