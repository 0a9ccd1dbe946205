#!/usr/bin/env bash
# Installs into a staging folder, uses the result from another place, and uninstalls it.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

build=$PWD
stage="$scratch/a stage"
prefix='/opt/any prefix'
installed=$scratch/moved

# Every folder is named, since configure may have been given any of them.
run_make() {
    make -C "$build" --silent "$1" DESTDIR="$stage" prefix="$prefix" bindir="$prefix/bin" \
        libdir="$prefix/lib" includedir="$prefix/include" datadir="$prefix/share" \
        mandir="$prefix/share/man" docdir="$prefix/share/doc/mcxt" >"$scratch/log" 2>&1 ||
        fail "make $1: $(<"$scratch/log")"
}

has_static() {
    grep -q '^lib_LIBRARIES' "$build/Makefile"
}

expected_files() {
    printf '%s\n' bin/mcxt include/mcxt.h lib/libmcxtshim.so lib/mcxt/{mcxt,mcxt-replay} \
        lib/libmcxt{,-check}.{so,so.0,so.0.0.1} lib/pkgconfig/mcxt{,-check}.pc \
        share/bash-completion/completions/mcxt share/doc/mcxt/LICENSE \
        share/man/{man1/mcxt.1,man3/mcxt.3,man7/libmcxtshim.7}
    ! has_static || printf '%s\n' lib/libmcxt{,-check}.a
    ! grep -q MCXT_WITH_JEMALLOC=1 "$build/Makefile" || echo share/doc/mcxt/LICENSE.jemalloc
}

test_files() {
    same 'the installed files' "$(expected_files | sort)" \
        "$(find "$installed" -name mcxt_tool -prune -o ! -type d -printf '%P\n' | sort)"
    same "the command's package" '' \
        "$(diff -r -x __pycache__ -x '.*' "$top/scripts/mcxt_tool" "$installed/lib/mcxt/mcxt_tool")"
    same 'files that others cannot read' '' "$(find "$installed" -type f ! -perm -o=r)"
}

test_command() {
    local mcxt=$installed/bin/mcxt version
    version=$(pkg-config --modversion mcxt)
    same 'the version' "mcxt $version" "$("$mcxt" --version)"
    contains "the package's version" "mcxt ($version)" "$(head -n 1 "$top/debian/changelog")"
    contains 'mcxt run' "$installed/lib/libmcxtshim.so" "$("$mcxt" run -- cat /proc/self/maps)"
    contains 'mcxt tune' 'No rules' "$("$mcxt" tune -o rules -- true 2>&1 </dev/null)"

    mv "$installed/lib/libmcxtshim.so" hidden
    contains 'no shim' 'install mcxt again' "$("$mcxt" run -- true 2>&1)"
    mv hidden "$installed/lib/libmcxtshim.so"
}

# link_example SOURCE PACKAGE [ARGUMENT...]
link_example() {
    local flags
    read -ra flags < <(pkg-config --define-prefix --cflags --libs "$2")
    compile -o example "$1" "${@:3}" "${flags[@]}"
}

test_shared() {
    link_example "$top/examples/queue.c" "$1"
    contains "lib$1.so" "[lib$1.so.0]" "$(readelf -d example)"
    same "lib$1.so" 3 "$(seq 3 | LD_LIBRARY_PATH=$installed/lib ./example 1)"
}

# The program defines every name that the library has inside.
test_static() {
    local archive=$installed/lib/lib$1.a
    same "the global names of lib$1.a" "$(public_functions)" \
        "$(nm -g --defined-only "$archive" | awk 'NF == 3 && $3 !~ /^DW\.ref/ { print $3 }' | sort)"

    nm --defined-only "$archive" |
        awk '$2 == "t" && $3 ~ /^[a-z_]+$/ && $3 !~ /^mcxt_/ { print "char " $3 " = 1;" }' |
        sort -u >clashes.c
    [[ -s clashes.c ]] || fail "lib$1.a has no inner names to clash with"
    link_example "$top/examples/queue.c" "$1" -static clashes.c
    same "lib$1.a" 3 "$(seq 3 | ./example 1)"
}

(umask 077 && run_make install)
run_make install # over an installation
cd "$scratch"
mv "$stage$prefix" "$installed"
export PKG_CONFIG_LIBDIR=$installed/lib/pkgconfig PKG_CONFIG_PATH=

test_files
contains 'the prefix' '-I/opt/any\ prefix/include' "$(pkg-config --dont-define-prefix --cflags mcxt)"
test_command
for package in mcxt mcxt-check; do
    test_shared $package
    ! has_static || test_static $package
done

mv "$installed" "$stage$prefix"
run_make uninstall
same 'what uninstall leaves' '' "$(find "$stage" -mindepth 1 \( ! -type d -o -name '*mcxt*' \))"
