#!/usr/bin/env bash
# What the shim does about each misuse under MCXT_CHECK, and that it lets correct programs be.
# shellcheck source=tests/misuse/expect.sh
source "$(dirname "$0")/expect.sh"
settings=(MCXT_CHECK=1)

id=$(printf '[0-9a-f]%.0s' {1..16})
site="ADDRESS, allocated at site=$id in make_victim (misuse+0x*) < * (*+0x*)"
freed="SIGABRT mcxt: double free or use after free: $site"
unmapped='SIGABRT mcxt: double free or invalid pointer (not mapped): ADDRESS'
interior='SIGABRT mcxt: invalid pointer (not the start of a live allocation): ADDRESS'
quarantined="$small $medium $large $mapped"

everywhere nothing "0 $every_size" '0 later'
for name in double_free double_free_later double_free_merged double_free_two_threads \
    realloc_freed; do
    everywhere $name "0 $quarantined" "$freed"
    everywhere $name $huge "$unmapped"
done
everywhere double_free_much_later "$small $medium $large" "$freed"
everywhere double_free_much_later "$mapped $huge" "$freed" "$unmapped"
everywhere misaligned "$every_size" 'SIGABRT mcxt: invalid pointer (misaligned): ADDRESS'
everywhere interior "$every_size" "$interior"
everywhere deep_interior "$every_size" "$interior"
everywhere realloc_interior "$every_size" "$interior"
everywhere stack $small 'SIGABRT free(): invalid '{pointer,size}
everywhere global $small 'SIGABRT free(): invalid '{pointer,size}

late_write="mcxt: write after free (offset 24, size SIZE): $site"
everywhere steer "$quarantined" "SIGABRT later ${late_write/24/[01]}"
everywhere write_after_free "$quarantined" "SIGABRT later $late_write"
everywhere write_after_free $huge SIGSEGV
everywhere write_after_free_then_exit "$quarantined" "SIGABRT $late_write"
everywhere write_after_realloc "$small $medium $large" "SIGABRT later $late_write"
everywhere write_far_after_free "200 $medium 131072" "SIGABRT later ${late_write/24/*}"

past_end="SIGABRT mcxt: write past the end (offset SIZE, size SIZE): $site"
for name in off_by_one off_by_one_aligned off_by_one_page_aligned off_by_one_then_realloc overrun; do
    everywhere $name "0 $every_size" "$past_end"
done
expect off_by_one "$(echo {1..33} {999..1009} 4096 131072)" auto owner "$past_end"
everywhere underrun "$every_size" 'SIGABRT mcxt: the memory before this chunk was overwritten: ADDRESS'

# The ID is the one that rules take, and what they send to another allocator is not checked.
[[ $(outcome auto off_by_one $small owner) =~ site=([0-9a-f]+) ]]
settings=(MCXT_CHECK=1 "MCXT_RULES=system site=${BASH_REMATCH[1]}")
everywhere off_by_one $small '0 later'
everywhere off_by_one_aligned $small "$past_end"
settings=(MCXT_CHECK=1)
expect off_by_one 50 'system jemalloc' 'owner other' '0 later'

for policy in $every_policy; do
    env LD_PRELOAD="$shim" MCXT_CHECK=1 MCXT_POLICY="$policy" "${program%/*}/test_correct_use" ||
        failed=1
done
exit $failed
