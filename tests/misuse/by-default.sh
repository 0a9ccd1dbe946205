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
everywhere deep_interior "$every_size" "SIGABRT $interior"
everywhere page_interior "$large $mapped $huge" "SIGABRT $interior"
everywhere double_free_after_trim "$every_size" "SIGABRT $freed" "SIGABRT $interior"
everywhere realloc_interior "$every_size" "SIGABRT $interior"
# These are glibc's messages, and which one it gives depends on its release.
everywhere stack $small 'SIGABRT free(): invalid '{pointer,size}
everywhere global $small 'SIGABRT free(): invalid '{pointer,size}

# Either there is no link to overwrite, or it fails to decode.
expect steer "$small $medium" 'generation slab bump' 'owner other' '0 later'
expect steer $small auto 'owner other' '0 later'
expect steer $small aset 'owner other' '0 later' "SIGABRT later $overwritten"
expect steer $medium 'auto aset' 'owner other' "SIGABRT later $overwritten"
everywhere steer $large '0 later'
everywhere steer "$mapped $huge" '0 later' SIGSEGV

# Only a chunk with a header has something next to it that would show a stray write.
expect overrun $medium 'auto aset' 'owner other' "SIGABRT $overrun"
expect underrun $medium 'auto aset generation' 'owner other' "SIGABRT $interior"
for name in overrun underrun write_after_free; do
    expect $name "$small $large" 'auto slab bump' 'owner other' '0 later'
done

# The fill must not hide that a chunk has been freed.
settings=(MISUSE_PERTURB=1)
for name in double_free double_free_later double_free_two_threads realloc_freed; do
    everywhere $name "$every_size" "SIGABRT $freed"
done

# The last two faults are found under a lock.
settings=(MISUSE_HANDLER=1)
everywhere double_free "$small $medium $large" "SIGABRT $freed handled"
expect overrun $medium 'auto aset' 'owner other' "SIGABRT $overrun handled"
expect steer $medium 'auto aset' 'owner other' "SIGABRT later $overwritten handled"
exit $failed
