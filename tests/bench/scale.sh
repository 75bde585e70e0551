#!/usr/bin/env bash
# 50 million blocks, 10 million of them live, from 500,000 stacks, beside a tenth of each. It takes
# minutes and 2 GB of disk, so it runs once unless RUNS is set.
RUNS=${RUNS:-1}
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

for divisor in $((10 * SHRINK)) "$SHRINK"; do
    blocks=$((50000000 / divisor)) live=$((10000000 / divisor)) stacks=$((500000 / divisor))
    sprawl=("$TARGETS/sprawl" "$blocks" "$live" "$stacks")
    for ((run = 0; run < RUNS; run++)); do
        timed "untraced$divisor" "${sprawl[@]}"
        timed "traced$divisor" record_watching_memory "memory$divisor" --fast -- "${sprawl[@]}"
        check_totals sprawl_block
    done
    heading "Scale, --fast: $blocks blocks, $live live, $(query \
        "SELECT count(*) FROM sites WHERE function = 'sprawl_block'") stacks"
    show untraced "$(calculate "$(median "untraced$divisor") * 1e9 / $blocks")" ns/block
    show 'traced, whole run' "$(calculate "$(median "traced$divisor") * 1e9 / $blocks")" ns/block
    show 'file per block' "$(calculate "$(stat -c %s trace.db) / $blocks")" bytes
done
show "recorder's memory per live block" "$(calculate "$(median "memory$SHRINK") / $live")" bytes \
    '<=' 100
show 'time per block, against a tenth of the size' \
    "$(calculate "$(ratio "traced$SHRINK" "traced$((10 * SHRINK))") / 10")" times
