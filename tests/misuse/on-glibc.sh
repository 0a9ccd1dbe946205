#!/usr/bin/env bash
# The glibc column of docs/heap-bugs.md.  Other versions of glibc have other checks.
# shellcheck source=tests/misuse/expect.sh
source "$(dirname "$0")/expect.sh"
[[ $(getconf GNU_LIBC_VERSION) == 'glibc 2.36' ]] || exit 77

every_policy=glibc
own_mapping="$large $mapped $huge"

everywhere nothing "$every_size" '0 later'
for name in double_free double_free_later double_free_much_later; do
    everywhere $name $small 'SIGABRT free(): double free detected in tcache 2'
    everywhere $name $medium 'SIGABRT double free or corruption (!prev)'
    everywhere $name "$own_mapping" SIGSEGV
done
expect double_free_two_threads $small glibc owner '3 later' # It hands the chunk out twice.
everywhere double_free_two_threads $medium 'SIGABRT double free or corruption (!prev)'
everywhere realloc_freed $small '0 later'
everywhere realloc_freed $medium 'SIGABRT double free or corruption (!prev)'
everywhere misaligned "$every_size" 'SIGABRT '{free,munmap_chunk}'(): invalid pointer'
everywhere interior "$every_size" 'SIGABRT free(): invalid size'
everywhere realloc_interior "$every_size" 'SIGABRT realloc(): invalid old size'
everywhere stack $small 'SIGABRT free(): invalid pointer'
everywhere global $small 'SIGABRT free(): invalid pointer'
everywhere steer $small 'SIGABRT later *: unaligned tcache chunk detected' 'SIGSEGV later'
everywhere steer $medium 'SIGABRT later malloc(): unsorted double linked list corrupted'
everywhere write_after_free "$small $medium" '0 later'
everywhere write_after_free "$own_mapping" SIGSEGV
everywhere off_by_one "$small $own_mapping" '0 later'
everywhere overrun $medium 'SIGABRT double free or corruption (!prev)'
everywhere underrun "$every_size" 'SIGABRT free(): invalid size'
exit $failed
