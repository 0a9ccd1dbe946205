# shellcheck shell=bash
# What the shell scripts in this folder share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build_dir=$root/build
configure_options=()

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Sets build_dir and configure_options.  The help is the comment at the top of the script.
parse_arguments() {
    while (($#)); do
        case $1 in
        -h | --help)
            sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
            exit 0
            ;;
        --build-dir)
            [[ -n ${2-} ]] || die "--build-dir needs a folder"
            shift
            build_dir=$(realpath -m -- "$1")
            ;;
        --build-dir=?*) build_dir=$(realpath -m -- "${1#*=}") ;;
        *) configure_options+=("$1") ;;
        esac
        shift
    done
}

missing_packages() {
    local package
    awk -v group="$1" '{ sub(/#.*/, "") } $1 == group { for (i = 2; i <= NF; i++) print $i }' \
        "$root/scripts/packages.txt" | while read -r package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            echo "$package"
    done
}

# sudo may ask for a password only where there is a terminal to type it on.
as_root() {
    if ((EUID == 0)); then
        "$@"
    elif ! have sudo; then
        return 1
    elif [[ -t 0 ]]; then
        sudo "$@"
    else
        sudo -n "$@"
    fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=120 "$@" >&2
}

# Installs one group of packages.txt.  Without dpkg, configure names what is missing.
install_packages() {
    have dpkg-query || return 0
    local missing
    mapfile -t missing < <(missing_packages "$1")
    ((${#missing[@]})) || return 0

    say "installing missing packages: ${missing[*]}"
    # One dead repository fails the update, while the others may still have all that we need.
    apt_get update || true
    apt_get install --no-install-recommends "${missing[@]}" ||
        die "could not install them. Run this, then try again:
    sudo apt-get update && sudo apt-get install ${missing[*]}"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    return 1
}

# Usage: download_packages FOLDER [APT_OPTION...] PACKAGE...
# Has lists of its own in that folder, so that the machine's apt never hears of what it fetches.
download_packages() {
    local folder=$1 options=()
    shift
    while [[ $1 == -o ]]; do
        options+=("$1" "$2")
        shift 2
    done
    options+=(-o Dir::State="$folder" -o Dir::State::status="$folder/status")
    options+=(-o Dir::Cache="$folder")
    mkdir -p "$folder/lists/partial"
    : >"$folder/status"
    quietly apt-get "${options[@]}" update || true # as in install_packages
    (cd "$folder" && quietly apt-get "${options[@]}" download "$@")
}

# make reruns autoreconf and configure when their inputs change, so this is only for the first
# build and for new options.
configure_build() {
    local wanted=${configure_options[*]} record=$build_dir/configure-options
    if [[ ! -x $root/configure || ! -f $root/Makefile.in ]]; then
        have autoreconf || die "autoreconf is missing: install autoconf, automake and libtool"
        say "bootstrapping"
        (cd "$root" && quietly autoreconf --install) || die "autoreconf failed"
    fi
    if [[ -f $build_dir/Makefile ]]; then
        [[ -z $wanted || (-f $record && $wanted == "$(<"$record")") ]] && return
        # make does not see that flags have changed.
        quietly make -C "$build_dir" clean || die "make clean failed: remove $build_dir"
    fi

    say "configuring"
    mkdir -p "$build_dir"
    rm -f "$record"
    # By a relative path, since automake refuses a source folder whose name has a space in it.
    (cd "$build_dir" && "$(realpath --relative-to=. "$root")/configure" --quiet \
        --enable-option-checking=fatal "${configure_options[@]}" >&2) || die "configure failed"
    printf '%s\n' "$wanted" >"$record"
}

run_make() {
    make -C "$build_dir" --no-print-directory -j"$(nproc)" "$@"
}

build() {
    install_packages build
    configure_build
    say "compiling"
    run_make --silent >&2 || die "the build failed"
}

# Takes an option of the script's own out of configure_options.  False if it was not given.
take_option() {
    local option given=("${configure_options[@]}")
    configure_options=()
    for option in "${given[@]}"; do
        [[ $option == "$1" ]] || configure_options+=("$option")
    done
    ((${#configure_options[@]} < ${#given[@]}))
}

# Prints one of the lists of scripts/local.mk.  Remaking the Makefile talks, so that comes first.
print_list() {
    run_make --silent Makefile >&2
    run_make --silent "print-$1"
}

# Usage: run_tests 'TEST...' 'TARGET...' [VARIABLE=VALUE...]
# `make check` would build every test.  This builds only these, and the targets that they need.
run_tests() {
    local targets
    read -ra targets <<<"$1 $2"
    run_make --silent "${@:3}" libmcxtshim.so "${targets[@]}" >&2 || die "the build failed"
    run_make --silent "${@:3}" check-TESTS TESTS="$1" check_PROGRAMS= check_LTLIBRARIES= ||
        die "tests failed: see $build_dir/test-suite.log"
}
