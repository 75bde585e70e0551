#!/usr/bin/env bash
# The breakpoint engine against its floor: the three ptrace stops of a malloc and its free.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

pairs=$((100000 / SHRINK))
for ((run = 0; run < RUNS; run++)); do
    timed bare "$TARGETS/bare_stops" $((3 * pairs))
    timed traced record -- "$TARGETS/churn" $pairs
    check_totals churn_block
done
file_bytes=$(stat -c %s trace.db)

record_watching_memory short -- "$TARGETS/churn" $((pairs / 2)) >output
record_watching_memory long -- "$TARGETS/churn" $((pairs * 5)) >output

heading "Breakpoints: churn, $pairs pairs, whole run"
show 'three bare ptrace stops' "$(calculate "$(median bare) * 1e6 / $pairs")" us
show 'a traced malloc and free' "$(calculate "$(median traced) * 1e6 / $pairs")" us
show 'against the bare stops' "$(ratio traced bare)" times '<=' 2 1.3
show 'file per block' "$(calculate "$file_bytes / $pairs")" bytes '<=' 40
show "recorder's memory" "$(calculate "$(median short) / 2^20")" MiB
show 'with ten times the events' "$(calculate "$(median long) / 2^20")" MiB
