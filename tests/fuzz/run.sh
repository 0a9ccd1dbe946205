#!/bin/sh
# Builds one libFuzzer harness with the sanitizers, and runs it from generated seeds.
# `make check` writes a script for each harness that calls this one:
#
#   tests/fuzz/NAME.fuzz                        a short run with a fixed random seed
#   tests/fuzz/NAME.fuzz -max_total_time=600    a longer one; any libFuzzer options will do
#
# An input that fails is saved in the current folder.  Exits with 77, which the test
# driver counts as a skip, if clang or its fuzzer runtime is missing.
set -eu

name=${1:?usage: run.sh eh_frame|symbols|demangle|rules [libFuzzer options]}
shift
[ $# -gt 0 ] || set -- -seed=1 -runs=20000

top=$(cd "$(dirname "$0")/../.." && pwd)
clang=${CLANG:-clang}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
seeds=$work/seeds
mkdir "$seeds"

# Takes sources relative to the top of the tree.
build() {
    (cd "$top" && "$clang" -std=gnu11 -D_GNU_SOURCE -Iinclude -Isrc -Ipreload -g -O1 \
        -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -o "$work/fuzzer" "$@")
}

# Takes a name for the library, then compiler options.
small_library() {
    output=$1
    shift
    "$clang" -shared -fPIC -nostdlib -DHIDDEN_NAME=_ZN5space4workEv "$top/tests/site/plugin.c" \
        -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 -o "$output" "$@"
}

prepare_eh_frame() {
    build tests/fuzz/fuzz_eh_frame.c preload/site/cfi.c preload/site/eh_frame.c preload/site/image.c
    for level in 0 2; do
        small_library "$work/library" -O$level -D_GNU_SOURCE -I"$top/src" -I"$top/preload" \
            "$top/preload/site/eh_frame.c"
        objcopy -O binary -j .eh_frame_hdr -j .eh_frame "$work/library" "$seeds/O$level"
    done
}

build_with_demangler() {
    build "$@" preload/site/demangle.c preload/site/mangled.c preload/site/punycode.c \
        preload/site/rust_v0.c
}

prepare_symbols() {
    build_with_demangler tests/fuzz/fuzz_symbols.c preload/base/os.c preload/site/elf_symbols.c \
        preload/site/image.c preload/site/symbols_index.c preload/site/symbols_spelling.c
    small_library "$seeds/gnu" -Wl,--hash-style=gnu,--build-id
    small_library "$seeds/sysv" -Wl,--hash-style=sysv,--build-id=none -s
}

prepare_demangle() {
    build_with_demangler tests/fuzz/fuzz_demangle.c
    grep -o '"_[ZR][^"]*' "$top/tests/site/test_demangle.c" | tr -d '"' | split -l 1 - "$seeds/"
}

prepare_rules() {
    # shellcheck disable=SC2086 # a list of files
    build ${RULES_SOURCES:?run tests/fuzz/rules.fuzz in the build folder, which sets it}
    cp "$top"/tests/settings/seeds/* "$seeds"
}

echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' >"$work/empty.c"
if ! build "$work/empty.c"; then
    echo "skipped: fuzzing needs clang and its runtime (Debian: clang, libclang-rt-dev)"
    exit 77
fi

"prepare_$name"
"$work/fuzzer" -timeout=10 -artifact_prefix="fuzz-$name-" "$@" "$seeds"
