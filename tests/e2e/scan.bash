# What the suites of `alloctrace scan` share. The targets are in targets/scanned.c.

load ../e2e/recording

# Usage: scan OPTION... Scans TARGET into TRACE.
scan() {
    timeout -k 5 "$PATIENCE" "$ALLOCTRACE" scan -p "$TARGET" --force -o "$TRACE" "$@" 3>&-
}

has_precopy() {
    printf '6.7\n%s\n' "$(uname -r)" | sort -VC
}

methods() {
    echo stop fork
    if has_precopy; then echo precopy; fi
}

# Usage: blocks_in STATE [CONDITION]. Prints count|bytes for the latest scan.
blocks_in() {
    query "SELECT ifnull(sum(count), 0), ifnull(sum(bytes), 0) FROM scan_groups
           WHERE scan_id = (SELECT id FROM scans ORDER BY time_ns DESC LIMIT 1)
             AND state = '$1' AND ${2:-1}"
}

# Usage: assert_server_scanned ROUNDS. The latest scan has exactly this many rounds of `server`.
assert_server_scanned() {
    assert_equal "$(blocks_in lost)" "$((10 * $1))|$((2000 * $1))"
    assert_equal "$(blocks_in indirect)" "$((10 * $1))|$((3120 * $1))"
    assert_query "SELECT count, bytes FROM scan_holders WHERE name = 'sessions'
                  ORDER BY scan_id DESC LIMIT 1" "$((1000 * $1))|$((1000000 * $1))"
    assert_query 'SELECT min(complete) FROM scans' 1
    assert_query 'SELECT id FROM scans
                  WHERE rss_bytes <> (SELECT sum(bytes) FROM scan_memory WHERE scan_id = id)' ''
}

# Prints what a scan could leave behind in TARGET: descriptors, children and watched memory.
leftovers() {
    ls "/proc/$TARGET/fd"
    cat /proc/"$TARGET"/task/*/children
    grep -c '^VmFlags:.* uw' "/proc/$TARGET/smaps" || true
}

leftovers_are() {
    [[ $(leftovers) == "$1" ]]
}

scan_until_exec() {
    "$@" >scan.log 2>&1 || assert_contains "$(<scan.log)" 'called exec' || exit
    grep -qa server "/proc/$TARGET/cmdline"
}

# Usage: assert_exec_keeps_no_child COMMAND... It scans by fork a waiting `scanned exec_when_forked`.
# That is repeated if the target, on a busy machine, did not run in time to see the child.
assert_exec_keeps_no_child() {
    printf s >&"$ORDERS"
    wait_until scan_until_exec "$@"
    wait_for_target 2
    step
    assert_equal "$(cat /proc/"$TARGET"/task/*/children)" ''
}

# Usage: kill_scans ROUNDS scanner|everything [SEED]
# Sends SIGKILL at a random moment of each scan, by each method in turn. TARGET must work on, and
# unless the holder is killed too, nothing may be left in it or in the folder for temporary files.
kill_scans() {
    local round method before started holder
    local -a all lasts
    read -ra all <<<"$(methods | xargs)"
    RANDOM=${3:-1}
    before=$(leftovers)
    remember_target
    for method in "${!all[@]}"; do
        started=${EPOCHREALTIME/./}
        scan --method "${all[method]}" >/dev/null 2>&1
        lasts[method]=$((${EPOCHREALTIME/./} - started))
    done
    mkdir -p temporary
    for ((round = 0; round < $1; round++)); do
        method=$((round % ${#all[@]}))
        TMPDIR=$PWD/temporary spawn "$ALLOCTRACE" scan -p "$TARGET" --method "${all[method]}" \
            --force -o "$TRACE" >/dev/null 2>&1
        sleep "$((RANDOM * lasts[method] / 32768))e-6"
        holder=
        [[ $2 == scanner ]] || { read -r holder <"/proc/$PID/task/$PID/children"; } 2>/dev/null || true
        kill -KILL "$PID" ${holder:+"$holder"} 2>/dev/null || true
        wait "$PID" 2>/dev/null || true
        forget "$PID"
        wait_until is_untraced "$TARGET"
        if [[ $2 == scanner ]]; then
            wait_until leftovers_are "$before" || fail "round $round left: $(leftovers)" || return
            assert_equal "$(code_of "$TARGET")" "$CODE_BEFORE"
        fi
        step
    done
    assert_equal "$(ls -A temporary)" ''
}

# Usage: start_heaps ALLOCATOR SCENARIO, of targets/heaps.c.
start_heaps() {
    local -A library=([glibc]='' [jemalloc]=libjemalloc.so.2 [tcmalloc]=libtcmalloc_minimal.so.4
        [mimalloc]=libmimalloc.so.2)
    start_target env "LD_PRELOAD=${library[$1]}" "$TARGETS/heaps" "$2"
}

# Usage: assert_known_leaks ALLOCATOR, after a scan of `heaps leaks`.
assert_known_leaks() {
    assert_known_small_leaks "$1"
    assert_matches "$(blocks_in lost)" '^117\|'
}

# Usage: assert_known_small_leaks ALLOCATOR. All of that but the count with the two large blocks.
assert_known_small_leaks() {
    assert_query 'SELECT allocator, complete FROM scans' "$1|1"
    assert_matches "$(blocks_in indirect)" '^79\|'
    assert_matches "$(blocks_in lost cycle)" '^3\|'
    assert_matches "$(blocks_in lost "type = 'text'")" '^100\|'
}

assert_nothing_lost() {
    assert_query 'SELECT complete FROM scans' 1
    assert_equal "$(blocks_in lost)" '0|0'
}

# Prints the bytes that an allocator counts as in use, less what it keeps for its own tables.
census_as_counted_by() {
    local -A figure=([glibc]='bytes + cached_bytes + 8 * (count + cached_count)'
        [jemalloc]='bytes + cached_bytes' [tcmalloc]=bytes)
    query "SELECT ${figure[$1]} FROM scan_allocators WHERE name = '$1'"
}

# Usage: assert_census ALLOCATOR. Scans two rounds of `heaps census`. What the allocator counts
# beyond the blocks is its own tables, which must be the same both times.
assert_census() {
    local differences=() count bytes counted
    for _ in 1 2; do
        step
        scan
        assert_nothing_lost
        read -r _ count bytes _ _ counted < <(grep holds target.log | tail -n 1 | tr -d ,)
        # A stale pointer in a slot's block may lead on to one of the few that libc has.
        assert_query "SELECT count - $count BETWEEN 0 AND 6 FROM scan_holders WHERE name = 'slots'" 1
        # Besides, libc and the libraries of an allocator in C++ keep some for themselves.
        assert_query "SELECT sum(count) - $count BETWEEN 0 AND ${LIBRARY_BLOCKS:-6} FROM scan_groups" 1
        # mimalloc keeps no count, and leaves out of a size what it skips for alignment.
        [[ $1 != mimalloc ]] || continue
        assert_query "SELECT sum(bytes) - $bytes BETWEEN 0 AND 90000 FROM scan_groups" 1
        differences+=($((counted - $(census_as_counted_by "$1"))))
    done
    assert_equal "${differences[0]-}" "${differences[1]-}"
}

# Usage: scan_churn SCANS PERCENT. No scan of `heaps churn` may find a leak, and at least this
# share of them must be complete.
scan_churn() {
    local round complete=0
    for ((round = 0; round < $1; round++)); do
        scan >screen 2>&1 || fail "$(<screen)" || return
        [[ $(blocks_in lost) == '0|0' ]] || fail "scan $round: $(<screen)" || return
        if grep '^Not complete' screen; then continue; fi
        complete=$((complete + 1))
    done
    (($2 == 0)) || echo "# $complete of $1 scans were complete" >&3
    ((complete * 100 >= $1 * $2))
}
