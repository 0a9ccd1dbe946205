#!/usr/bin/env bash
# What the shim does about each misuse when MCXT_CHECK is off.
# shellcheck source=tests/misuse/expect.sh
source "$(dirname "$0")/expect.sh"

freed='mcxt: double free or use after free: ADDRESS'
interior='mcxt: invalid pointer (not the start of a live allocation): ADDRESS'
overwritten='mcxt: freed memory was overwritten: ADDRESS'
overrun='mcxt: the memory after this chunk was overwritten: ADDRESS'

everywhere nothing "$every_size" '0 later'
for name in double_free double_free_later double_free_merged double_free_two_threads \
    double_free_much_later realloc_freed; do
    everywhere $name "$every_size" "SIGABRT $freed"
done
everywhere misaligned "$every_size" 'SIGABRT mcxt: invalid pointer (misaligned): ADDRESS'
everywhere interior "$every_size" "SIGABRT $interior"
everywhere realloc_interior "$every_size" "SIGABRT $interior"
# These are glibc's messages, and which one it gives depends on its release.
everywhere stack $small 'SIGABRT free(): invalid '{pointer,size}
everywhere global $small 'SIGABRT free(): invalid '{pointer,size}

# Either there is no link to overwrite, or it fails to decode.
expect steer $small 'auto generation slab bump' owner '0 later'
expect steer $medium 'generation slab bump' owner '0 later'
expect steer $small aset owner "SIGABRT later $overwritten"
expect steer $medium 'auto aset' owner "SIGABRT later $overwritten"
expect steer "$small $medium" "$every_policy" other "SIGABRT later $overwritten"
everywhere steer $large '0 later'
everywhere steer "$mapped $huge" '0 later' SIGSEGV

# Only a chunk with a header has something next to it that would show a stray write.
expect overrun $medium 'auto aset' owner "SIGABRT $overrun"
expect overrun $medium 'auto aset' other "SIGABRT later $overrun"
expect underrun $medium 'auto aset generation' 'owner other' "SIGABRT $interior"
for name in overrun underrun write_after_free; do
    expect $name "$small $large" 'auto slab bump' 'owner other' '0 later'
done
exit $failed
