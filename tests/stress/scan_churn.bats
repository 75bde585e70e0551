#!/usr/bin/env bats
# Scans of threads that do nothing but allocate. SCANS says how many there are on each allocator.

load ../e2e/scan

assert_no_false_leak() {
    start_heaps "$1" churn
    scan_churn "${SCANS:-1000}" 95
    finish_target
}

@test "glibc" {
    assert_no_false_leak glibc
}

@test "jemalloc" {
    assert_no_false_leak jemalloc
}

@test "gperftools" {
    assert_no_false_leak tcmalloc
}

@test "mimalloc" {
    assert_no_false_leak mimalloc
}
