#!/usr/bin/env bash
# Usage: races.sh [SECONDS [SEED]]
#
# Runs the stress programs on the sources of the shim under ThreadSanitizer, for SECONDS in all.
set -euo pipefail
# shellcheck source=tests/stress/common.sh
source "$(dirname "$0")/common.sh"

root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
live=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$work" "$live"' EXIT
read -ra compile <<<"${TEST_CC:-cc} -std=gnu11 -O1 -g -fsanitize=thread -pthread -fno-builtin"

# Older runtimes cannot start where addresses are very random.
launch=(env)
setarch -R true 2>/dev/null && launch=(setarch -R env)

if ! echo 'int main(void) { return 0; }' | "${compile[@]}" -xc - -o "$work/probe" ||
    ! "${launch[@]}" "$work/probe"; then
    echo "ThreadSanitizer is missing, or cannot start here"
    exit 77
fi

# jemalloc is not instrumented, so it stays out, as does what only a preloaded library needs.
sources=("$root"/tests/stress/{stress,batch,cohort,totals,sanitizer_maps,sanitizer_thread}.c
    "$root"/src/{aset,bump_packed,context,generation,slab_packed}.c
    "$root"/preload/{base,pages,site,learn,heap,place,modes/*}/*.c
    "$root"/preload/foreign/{foreign,system,library_jemalloc,jemalloc_absent}.c
    "$root"/preload/api/{allocate,entry,fork,introspect,process,release,resize}.c)

# With every name but main made local, the test calls the shim and libc keeps the sanitizer's malloc.
# Older clangs leave it to us to say that the sanitizer is on.
cd "$work"
for source in "${sources[@]}"; do
    name=${source#"$root"/}
    printf '%s\0-o\0%s\0' "$source" "${name//\//-}.o"
done | xargs -0 -n3 -P"$(nproc)" "${compile[@]}" -c -D_GNU_SOURCE -DMCXT_PAGED -DMCXT_DEBUG \
    -D__SANITIZE_THREAD__ -I"$root"/{include,src,preload}
objcopy --redefine-sym syscall=visible_syscall preload-base-os.c.o
objcopy --redefine-sym os_use_libc=keep_to_syscall preload-api-process.c.o
objcopy --redefine-sym exports_shim=no_module preload-modes-background-background.c.o
objcopy --redefine-sym background_after_fork=start_no_thread preload-api-fork.c.o
ld -r ./*.o -o whole
objcopy --keep-global-symbol=main whole
"${compile[@]}" whole -o stress

export TSAN_OPTIONS='halt_on_error=1 atexit_sleep_ms=0'

settings=(MCXT_POLICY={auto,auto} "${types[@]/#/MCXT_POLICY=}" "${mixed_rules/jemalloc/auto}" MCXT_CHECK=1
    "MCXT_LIVE=$live" "MCXT_STATS=$work/report.json" "${page_settings[@]}")
cohort_settings=("MCXT_LIVE=$live" MCXT_BACKGROUND=1)
live_settings=("${mixed_rules/jemalloc/auto}" MCXT_BACKGROUND=1)
runs=$((${#settings[@]} + ${#cohort_settings[@]} + ${#live_settings[@]}))
each=$(((${1:-16} + runs - 1) / runs))
seed=${2:-1}
for setting in "${settings[@]}"; do
    echo "== $setting"
    attempt "${launch[@]}" "$setting" ./stress "$each" $((seed++))
done
for setting in "${cohort_settings[@]}"; do
    echo "== $setting, with a cohort"
    attempt "${launch[@]}" "$setting" ./stress "$each" $((seed++)) cohort
done
for setting in "${live_settings[@]}"; do
    echo "== $setting, with a live file"
    attempt "${launch[@]}" "MCXT_LIVE=$live" "$setting" ./stress "$each" $((seed++))
done
finish
