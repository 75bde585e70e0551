#!/usr/bin/env bash
# Usage: churn.sh [THREADS...]. The fast engine beside heaptrack, up to a finished file.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

pairs=$((4000000 / SHRINK))
(($#)) || set -- 1 8

for threads; do
    rm -f series.*
    churn=("$TARGETS/churn" $((pairs / threads)) "$threads")
    for ((run = 0; run < RUNS; run++)); do
        timed untraced "${churn[@]}"
        timed heaptrack heaptrack_record "${churn[@]}"
        timed rows record --fast -- "${churn[@]}"
        check_totals churn_block
        file_bytes=$(stat -c %s trace.db)
        timed totals record --fast --min-lifetime 1s -- "${churn[@]}"
        check_totals churn_block
    done
    time_sampling "$TARGETS/churn" $((pairs * $(times_for_long_run) / threads)) "$threads"

    heading "churn, $pairs pairs in $threads thread(s)"
    show_shares "churn, $threads thread(s)" s 1.10
    # shellcheck disable=SC2046 # two words, or none
    show '--fast, file per block' "$(calculate "$file_bytes / $pairs")" bytes \
        $( ((threads != 1)) || echo '<=' 40)
done
