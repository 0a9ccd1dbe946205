#!/bin/bash
# Queries the server whose socket is in this folder, or with `prepare` fills its tables.
set -euo pipefail

sql() {
    mariadb --no-defaults --socket=socket --user=root --execute="$1"
}

bench() {
    sysbench --mysql-socket=socket --mysql-user=root --tables=8 --table-size=20000 "$@"
}

for _ in {1..300}; do
    ! sql 'select 1' &>/dev/null || break
    sleep 0.1
done
trap 'sql shutdown' EXIT

if [[ ${1:-} == prepare ]]; then
    sql 'create database sbtest'
    bench --rand-seed=7 oltp_read_write prepare >/dev/null
    exit
fi
report=$(bench --rand-seed=$((7 + INPUT_SEED)) --time=0 --threads=200 \
    --events=$((2000 * INPUT_PERCENT / 100)) oltp_read_only run) || { echo "$report" >&2 && exit 1; }
grep -o 'total number of events: *[0-9]*' <<<"$report"
echo @dropped
sleep 2.5
