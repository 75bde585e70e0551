#!/usr/bin/env bats
# What only the fast engine does: it survives SIGKILL, and it samples.

ENGINE=fast
load recording

kill_all_of_alloctrace() {
    local holder
    holder=$(status_field "$TARGET" TracerPid)
    ((holder > 0))
    # Neither may get the time to notice that the other has gone.
    kill -STOP "$RECORDER"
    wait_until is_stopped "$RECORDER"
    kill -KILL "$holder" "$RECORDER"
    await "$RECORDER" 137
    wait_until is_untraced "$TARGET"
}

@test "SIGKILL to every process of alloctrace leaves the target running, round after round" {
    local round size
    start_target env MALLOC_ARENA_MAX=2 "$TARGETS/busy" 4 children turnover
    remember_target
    for ((round = 1; round <= $(rounds 8 200); round++)); do
        attach "$TARGET" --force
        ((round % 2)) || step
        kill_all_of_alloctrace
        step
        ((round != 2)) || size=$(status_field "$TARGET" VmSize)
    done
    (($(status_field "$TARGET" VmSize) <= size + 32768))
    attach "$TARGET" --force
    detach
    assert_restored
    finish_target
}

@test "orphaned probes do not wait for a ring that nobody empties" {
    start_target "$TARGETS/handoff" 500000
    attach "$TARGET"
    kill_all_of_alloctrace
    finish_target
}

@test "a later attach with either engine clears orphaned probes, and counts exactly" {
    local later
    start_target "$TARGETS/stepper"
    remember_target
    for later in --fast --force; do
        ENGINE_OPTIONS=(--fast)
        attach "$TARGET" --force
        kill_all_of_alloctrace
        step
        ENGINE_OPTIONS=("$later")
        attach "$TARGET" --force
        step
        detach
        assert_stepper_counted 1
        assert_restored
    done
    finish_target
}

@test "exceptions pass through orphaned probes" {
    start_target "$TARGETS/operators" bad_alloc
    attach "$TARGET"
    kill_all_of_alloctrace
    step
    finish_target
}

@test "with the recorder suspended the target goes on, and the loss is counted" {
    local made
    start_target "$TARGETS/handoff" 500000
    attach "$TARGET"
    kill -STOP "$RECORDER"
    release_target
    wait_until grep -q '|' target.log
    kill -CONT "$RECORDER"
    await "$TARGET"
    wait_until has_ended "$RECORDER"
    made=$(tail -n 1 target.log | cut -d'|' -f1)
    assert_query "SELECT count < $made FROM totals WHERE kind = 'heap'" 1
    assert_query "SELECT value > 0 FROM meta WHERE key = 'lost_events'" 1
    run -0 "$ALLOCTRACE" report "$TRACE"
    assert_matches "$output" lost
}

@test "the usual path has no trap and no system call" {
    local before
    switches() {
        status_field "$TARGET" voluntary_ctxt_switches
    }
    start_target "$TARGETS/stepper"
    attach "$TARGET"
    step
    wait_until site_is leak_block '100|100000|100|100000'
    before=$(switches)
    step
    (($(switches) - before < 10))
}

# Each site of targets/sampled.cc has about 4,000 samples, so 8% is five standard deviations. The
# sixteenth that stays live has 250, and 32% is the same.
@test "sampled totals have no bias, whichever function allocates" {
    local site size count bytes live_bytes total=$((64 << 20))
    record --sample 16K -- "$TARGETS/sampled" 64
    for site in by_malloc:64 by_new:128 by_calloc:256 by_realloc:512 by_realloc_of_null:512 \
        by_aligned_alloc:1024 near_the_interval:8192 first_of_pair:256 second_of_pair:256; do
        size=${site#*:} site=${site%:*}
        echo "$site"
        IFS='|' read -r count bytes _ live_bytes <<<"$(site_totals "$site")"
        assert_near "$count" $((total / size)) 8
        assert_near "$bytes" "$total" 8
        if [[ $site == *_of_pair ]]; then
            assert_equal "$live_bytes" 0
        else
            assert_near "$live_bytes" $((total / 16)) 35
        fi
    done
    assert_site above_the_interval "64|$total|4|$((total / 16))"
    assert_query "SELECT ifnull(sum(live_bytes), 0) FROM sites WHERE function LIKE 'seed_block%'" 0
}

@test "a sampled trace has few rows, whose weights add up to its totals" {
    ENGINE_OPTIONS=()
    record --sample 64K -- "$TARGETS/sampled" 32
    assert_equal "$(meta engine) $(meta sample_bytes) $(meta lost_events)" 'fast 65536 0'
    assert_near "$(query "SELECT count(*) FROM blocks WHERE kind = 'heap'")" 4640 10
    assert_near "$(query "SELECT sum(size * weight) FROM blocks WHERE kind = 'heap'")" \
        "$(query "SELECT bytes FROM totals WHERE kind = 'heap'")" 0.01
    assert_query "SELECT unmatched_frees FROM totals WHERE kind = 'heap'" 0
    assert_query "SELECT DISTINCT weight FROM blocks WHERE kind = 'mmap'" 1
    run -0 "$ALLOCTRACE" report "$TRACE"
    assert_matches "$output" estimate
}

@test "sampled blocks that other threads free are seen to be freed" {
    local bytes live_count
    record --sample 32K -- "$TARGETS/handoff" 20000 >target.log
    IFS='|' read -r _ bytes live_count _ < <(tail -n 1 target.log)
    assert_near "$(site_totals handed_block | cut -d'|' -f2)" "$bytes" 8
    assert_query "SELECT count(*) <= $live_count FROM blocks
                  WHERE kind = 'heap' AND size >= 1100 AND free_ns IS NULL" 1
}

@test "sampling has no bias in threads that allocate once and exit" {
    local bytes
    record --sample 1K -- sh -c "yes s | tr -d '\n' | head -c 300 >orders; exec $TARGETS/busy 0 \
        turnover turnover <orders" >target.log
    bytes=$(tail -n 1 target.log | cut -d'|' -f2)
    assert_near "$(site_totals busy_block | cut -d'|' -f2)" "$bytes" 25
}

# A leak has 4,000 samples, so 8% is five standard deviations.
@test "sampling has no bias in 2, 64 or 1,024 threads, nor in fibers" {
    local crowd site
    for crowd in '2 0 16' '64 0 32' '1024 0 64' '2 512 16' '2 64 4'; do
        echo "threads, fibers and KiB of stack: $crowd"
        # shellcheck disable=SC2086 # three arguments
        LD_BIND_NOW=1 record --force --sample 4K -- "$TARGETS/sampled_crowd" $crowd
        assert_near "$(site_totals churn_blocks | cut -d'|' -f2)" $((256 << 20)) 3
        assert_equal "$(site_totals churn_blocks | cut -d'|' -f4)" 0
        for site in leak_by_malloc leak_by_new; do
            assert_near "$(site_totals $site | cut -d'|' -f4)" $((16 << 20)) 8
        done
    done
}

@test "a sampled attach leaves a busy process as it was" {
    start_target "$TARGETS/busy" 4 children
    trace_one_step --sample 1K
    trace_one_step --sample 1K --follow
    assert_query "SELECT sum(count) > 0 FROM sites WHERE function = 'busy_block'" 1
    finish_target
}

@test "exceptions pass through a sampled operator new" {
    start_target "$TARGETS/operators" bad_alloc
    trace_one_step --sample 512K
    finish_target
}
