#!/usr/bin/env bats
# SIGKILL at random moments of a scan. SEED picks the moments, and KILLS how many there are.

load ../e2e/scan

@test "nothing is left in the target after SIGKILL to the scanner" {
    BALLAST_MIB=32 start_target "$TARGETS/scanned" restless
    kill_scans "${KILLS:-1000}" scanner "${SEED:-1}"
    run -0 scan
    assert_equal "$(blocks_in lost)" '0|0'
    finish_target
}

@test "the target works on after SIGKILL to the scanner and its holder together" {
    MAY_BE_LEFT_A_DESCRIPTOR=1 BALLAST_MIB=4 start_target "$TARGETS/scanned" restless
    kill_scans "${KILLS:-1000}" everything "${SEED:-1}"
    run -0 scan
    assert_equal "$(blocks_in lost)" '0|0'
    # No child has become a second copy of it, and no memory is still watched.
    local child
    for child in $(pgrep -P "$TARGET"); do
        wait_until has_ended "$child"
    done
    assert_equal "$(leftovers | tail -n 1 | grep -o '[0-9]*$')" 0
    finish_target
}
