#!/bin/sh
# What the shim needs from other libraries, and what it offers them.
set -eu
shim=${TEST_SHIM:?names the shim to test}
export LC_ALL=C

# same WHAT EXPECTED ACTUAL
same() {
    [ "$2" = "$3" ] && return
    printf '%s\nexpected: %s\n  actual: %s\n' "$1" "$2" "$3"
    exit 1
}

words() {
    tr -s ' \n' '\n' | sort | paste -s -d ' ' -
}

# The loader is part of glibc, and so are the two libraries that it had until 2.34.
same 'The shim needs only libc.' libc.so.6 \
    "$(readelf -d "$shim" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | grep -vE '^(ld|libpthread|libdl)' | words)"

same 'Dynamic TLS may allocate.' '' \
    "$(nm -D --undefined-only "$shim" | grep __tls_get_addr || true)"

# Each is a promise for good, and has its place in docs/compatibility.md.
exported='malloc free calloc realloc memalign aligned_alloc posix_memalign valloc pvalloc cfree
    reallocarray malloc_usable_size malloc_trim mallopt mallinfo mallinfo2 malloc_stats malloc_info
    __libc_malloc __libc_free __libc_calloc __libc_realloc __libc_memalign __libc_valloc
    __libc_pvalloc __libc_mallopt __libc_mallinfo
    free_sized free_aligned_sized mallocx rallocx xallocx sallocx dallocx sdallocx nallocx
    dlclose __register_atfork _exit _Exit'
case $(uname -m) in x86_64 | aarch64) exported="$exported dlopen dlmopen" ;; esac
same 'The exported names have changed.' "$(echo "$exported" | words)" \
    "$(nm -D --defined-only "$shim" | awk '{ print $3 }' | words)"

# Whatever the build's flags, these calls must reach a program's own definitions.
for name in malloc calloc realloc free memalign malloc_usable_size; do
    same "The shim's calls of $name go through the loader." "$name" \
        "$(readelf -rW "$shim" | awk -v name="$name" '$5 == name { print name; exit }')"
done

# The kernel maps code 64 KiB at a time, so one stray constructor costs every process that much.
address() {
    nm "$shim" | awk -v name="$1" '$3 == name { print "0x" $1 }'
}
# Only gcc, optimising and without LTO, keeps these names and gathers them after the destructors.
ours=$(address construct) other=$(address make_exit_key) last=$(address destruct)
if [ -n "$ours" ] && [ -n "$other" ] && [ -n "$last" ] && [ $((last < other && other - last < 4096)) = 1 ]; then
    same 'The constructors lie together.' 1 "$((ours - other < 4096 && other - ours < 4096))"
fi
