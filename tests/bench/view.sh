#!/usr/bin/env bash
# How fast the browser opens a big trace, and how fast it then answers keys.
RUNS=${RUNS:-3}
# shellcheck source=tests/bench/common.sh
source "$(dirname "$0")/common.sh"

# Usage: type_at SERIES SETUP-KEYS KEYS. Notes the slowest of KEYS, the opening, and the memory.
type_at() {
    LC_ALL=C.UTF-8 "$TARGETS/typist" "$2$3" "$ALLOCTRACE" view trace.db >output
    note "$1" "$(grep '^key' output | tail -n "${#3}" | cut -d' ' -f3 | sort -g | tail -n 1)"
    note open "$(calculate "$(printed open) / 1000")"
    note "$1.memory" "$(calculate "$(printed bytes) / 1e6")"
}

# Usage: measure BLOCKS STACKS MOST-SECONDS [MOST-MEGABYTES]
measure() {
    local blocks=$(($1 / SHRINK)) run
    rm -f series.*
    record --fast -- "$TARGETS/sprawl" "$blocks" $((blocks / 10)) $(($2 / SHRINK)) >output
    check_totals sprawl_block
    for ((run = 0; run < RUNS; run++)); do
        type_at tree '' 'kjhlsSgl'
        # By line, the tree of this program forks at every level.
        type_at forks o 'gljljljhsSGk'
        type_at sites 2 'jljlsS'
        type_at moment 3 $'\r'
    done
    heading "The browser: $blocks blocks, $(query 'SELECT count(*) FROM sites') stacks"
    show 'opening, to the first full screen' "$(median open)" s '<=' "$3"
    show 'memory' "$(median tree.memory)" MB ${4:+'<=' "$4"}
    show 'slowest move, expand or sort: by function' "$(median tree)" ms '<=' 50
    show 'slowest move, expand or sort: by line' "$(median forks)" ms '<=' 50
    show 'slowest move, expand or sort: top sites' "$(median sites)" ms '<=' 50
    show 'picking a moment (with progress)' "$(median moment)" ms
}

measure 10000000 1000 0.5 100
# Stacks are drawn at random, so it takes this many to use 500,000 of them.
measure 5000000 501000 2
