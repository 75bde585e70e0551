#!/usr/bin/env bash
# Usage: tally.sh FILE.tap...
# Prints 'N passed, N failed', and fails unless some test passed and none failed.
exec awk '
    /^ok .*# (skip|SKIP)/ { skipped++; next }
    /^ok / { passed++ }
    /^not ok / { failed++ }
    END {
        if (skipped)
            print skipped " skipped"
        print passed + 0 " passed, " failed + 0 " failed"
        exit failed || !passed
    }' "$@" </dev/null
