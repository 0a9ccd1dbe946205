#!/bin/sh
# Runs scenarios.c with the shim and other allocators preloaded, from the build folder.
# A library that follows the shim in LD_PRELOAD stands where a linked one would.
set -u
shim=${TEST_SHIM:?names the shim to test}
libs=$PWD/tests/foreign/.libs
failed=0

# try POLICY PRELOAD SCENARIO [NAME=VALUE...]: it must succeed, and silently.
try() {
    policy=$1 preload=$2 scenario=$3
    shift 3
    if said=$(timeout 20 env MCXT_POLICY="$policy" LD_PRELOAD="$preload" "$@" \
        tests/foreign/scenarios "$scenario" 2>&1) && [ -z "$said" ]; then
        echo "ok: $scenario, $policy, $preload $*"
    else
        echo "FAILED: $scenario, $policy, $preload $*: $said"
        failed=1
    fi
}

installed() {
    [ -z "$(env LD_PRELOAD="$1" true 2>&1)" ] && return
    echo "skipped: what needs $1, which is not installed"
    return 1
}

policies='auto system'
if grep -q '^DEFS.*MCXT_WITH_JEMALLOC' Makefile; then
    policies="$policies jemalloc"
    try jemalloc "$shim" extended_calls MALLOC_CONF=background_thread:true,stats_print:true,bad
fi
if [ "$policies" = 'auto system' ] || grep -q '^DEFS.*MCXT_JEMALLOC_TLS_MOVED' Makefile; then
    for each in $policies; do
        try "$each" "$shim" extended_calls LD_AUDIT="$libs/plugin.so"
    done
fi

for each in $policies; do
    for name in extended_calls jemalloc_is_not_advertised glibc_gets_its_blocks_back \
        sized_frees_release \
        deepbind_by_dlopen deepbind_by_dlmopen plain_dlopen_leaves_malloc_alone \
        deepbind_loads_when_libc_cannot_be_written; do
        try "$each" "$shim" "$name"
    done
    for interposer in by_alias by_next by_handle own_heap; do
        try "$each" "$libs/$interposer.so $shim" interposer_sees_each_call_once
    done
    try "$each" "$shim $libs/by_alias.so" glibc_gets_its_blocks_back
    try "$each" "$shim $libs/by_next.so" deepbind_by_dlopen
    try "$each" "$shim $libs/by_handle.so" deepbind_by_dlopen
    try "$each" "$shim $libs/by_handle.so" glibc_gets_its_blocks_back
    try "$each" "libc.so.6 $shim" extended_calls
    try "$each" "$shim $libs/tracer.so" extended_calls
    try "$each" "$shim $libs/tracer.so $libs/by_next.so" extended_calls
    try "$each" "$shim" tuning_leaves_glibc_asleep

    for library in libjemalloc.so.2 libmimalloc.so.2 libtcmalloc_minimal.so.4; do
        installed $library || continue
        for name in extended_calls arrays_grow sized_frees_release deepbind_by_dlopen \
            deepbind_after_a_plain_dlopen; do
            try "$each" "$shim $library" "$name"
        done
    done
done

rare_size_rule='MCXT_RULES=system size=555..555'
try system "$shim" glibc_serves_malloc
try auto "$shim" threads_race_to_trim_on_handle
try auto "$shim" threads_race_to_realloc_on_handle
try auto "$shim" early:threads_race_to_malloc "$rare_size_rule"
for interposer in by_alias by_next by_handle; do
    try system "$shim $libs/$interposer.so" interposer_sees_each_call_once
    try system "$shim $libs/$interposer.so" extended_calls MCXT_CHECK=1
    try auto "$shim $libs/$interposer.so" threads_race_to_malloc "$rare_size_rule"
done
for interposer in by_alias by_next; do
    try auto "$shim $libs/$interposer.so" early:threads_race_to_malloc "$rare_size_rule"
    try auto "$shim $libs/$interposer.so" tuning_reaches_a_glibc_in_use
done

# Not mimalloc, which calls getrandom() itself.
for library in libjemalloc.so.2 libtcmalloc_minimal.so.4; do
    installed $library || continue
    try system "$shim $library" early:allocating_leaves_glibc_asleep
done

if installed libjemalloc.so.2; then
    # Debian's has more static TLS than dlopen() finds room for by default.
    more_tls=GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192
    try system "$shim libjemalloc.so.2" jemalloc_serves_malloc
    try auto "$shim libjemalloc.so.2" jemalloc_serves_only_mallocx
    try auto "$shim libjemalloc.so.2" glibc_gets_its_blocks_back
    try system "$shim libc.so.6 libjemalloc.so.2" glibc_serves_malloc
    try auto "$shim libjemalloc.so.2" mallocx_uses_its_arena
    for name in threads_race_to_trim threads_race_to_mallopt threads_race_to_mallinfo \
        tuning_leaves_glibc_asleep stand_ins_leave_glibc_asleep; do
        try auto "$shim libjemalloc.so.2" "$name"
    done
    try auto "$shim $libs/tracer.so libjemalloc.so.2" threads_race_to_trim
    try auto "$shim $libs/tracer.so libjemalloc.so.2" each_mallopt_is_passed_on_once
    try auto "$shim libjemalloc.so.2" extended_calls_leave_glibc_asleep
    try auto "$shim libc.so.6 libjemalloc.so.2" extended_calls_leave_glibc_asleep
    # With no limit on the stack, mappings lie below the program, and so below its break.
    (
        # shellcheck disable=SC3045 # every sh on Linux has it
        ulimit -s unlimited 2>/dev/null || exit 0
        try system "$shim libjemalloc.so.2" allocating_leaves_glibc_asleep
        try auto "$shim libjemalloc.so.2" glibc_gets_its_blocks_back
        exit $failed
    ) || failed=1
    for each in $policies; do
        try "$each" "$shim libjemalloc.so.2" jemallocs_handle_takes_any_block
        # Behind libc is where a jemalloc stands that only a library links.
        for checks in 0 1; do
            try "$each" "$shim libc.so.6 libjemalloc.so.2" mallocx_uses_its_arena MCXT_CHECK=$checks
        done
        try "$each" "$shim" jemalloc_may_come_and_go $more_tls
        try "$each" "$libs/own_heap.so $shim" own_free_never_gets_a_plugins_jemalloc $more_tls
        try "$each" "$shim" mallocx_waits_for_a_jemalloc_to_load $more_tls
        try "$each" "$shim" mallocx_waits_for_a_jemalloc_to_load
    done
fi
exit $failed
