#!/usr/bin/env bash
# A cliff: loading many libraries, each of which allocates.
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

many=$((1000 / SHRINK)) few=$((250 / SHRINK))
for ((i = 0; i < many; i++)); do
    cp "$TARGETS/libplugin.so" $i.so
done
for ((run = 0; run < RUNS; run++)); do
    for count in $few $many; do
        timed "untraced$count" "$TARGETS/many_libraries" "$count"
        timed "sampled$count" record --sample 512K -- "$TARGETS/many_libraries" "$count"
    done
    timed rows record --fast -- "$TARGETS/many_libraries" $many
    check_whole
done

# Usage: added SERIES COUNT. Milliseconds for each library.
added() {
    calculate "($(median "$1") - $(median "untraced$2")) * 1000 / $2"
}

heading "Loading $many libraries"
show untraced "$(median "untraced$many")" s
show '--fast, added for each library' "$(added rows $many)" ms
show '--sample 512K, added for each library' "$(added "sampled$many" $many)" ms
show "  against the same with $few libraries" \
    "$(calculate "$(added "sampled$many" $many) / $(added "sampled$few" $few)")" times '<=' 1.5
