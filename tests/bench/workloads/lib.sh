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

# measure [-t] [-c CLIENT] PROGRAM [ARG...]: run PROGRAM under $PRELOAD and print the JSON line.
measure() {
    local tool preload=${PRELOAD:-} flags=()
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
