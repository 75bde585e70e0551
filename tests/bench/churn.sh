#!/usr/bin/env bash
# Usage: churn.sh [THREADS...]. The fast engine beside heaptrack, up to a finished file.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

pairs=$((10000000 / SHRINK))
(($#)) || set -- 1 2 8

# Usage: require <=|>= REQUIRED AIM. The required figures are for one thread.
require() {
    ((threads != 1)) || echo "$@"
}

for threads; do
    rm -f series.*
    churn=("$TARGETS/churn" $((pairs / threads)) "$threads")
    for ((run = 0; run < RUNS; run++)); do
        timed heaptrack heaptrack_record "${churn[@]}"
        timed rows record --fast -- "${churn[@]}"
        check_totals churn_block
        file_bytes=$(stat -c %s trace.db)
        timed totals record --fast --min-lifetime 1s -- "${churn[@]}"
        check_totals churn_block
        timed untraced "${churn[@]}"
        timed sampled record --sample 512K -- "${churn[@]}"
    done
    # A few percent show through a shared machine's drift only in many turns.
    for ((run = 0; run < 4 * RUNS; run++)); do
        timed turn "${churn[@]}"
        untraced_loop=$(printed seconds)
        timed turn record --sample 512K -- "${churn[@]}"
        note slowdown "$(calculate "$(printed seconds) / $untraced_loop")"
    done

    heading "Fast engine: churn, $pairs pairs in $threads thread(s), whole run"
    for series in untraced:untraced heaptrack:heaptrack rows:--fast \
        'totals:--fast --min-lifetime 1s' 'sampled:--sample 512K'; do
        show "${series#*:}" "$(calculate "$(median "${series%%:*}") * 1e9 / $pairs")" ns/pair
    done
    # shellcheck disable=SC2046 # several words, or none
    {
        show '--fast, faster than heaptrack' "$(ratio heaptrack rows)" times $(require '>=' 1.3 2)
        show '--min-lifetime 1s, faster than heaptrack' "$(ratio heaptrack totals)" times \
            $(require '>=' 2.5 4)
        show "--sample 512K, target's time against untraced" \
            "$(median slowdown)" times $(require '<=' 1.10 1.03)
        show '--fast, file per block' "$(calculate "$file_bytes / $pairs")" bytes $(require '<=' 40)
    }
done
