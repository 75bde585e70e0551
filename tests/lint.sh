#!/usr/bin/env bash
# Usage: lint.sh COMPILER-FLAG...
set -uo pipefail

status=0
folders=(cli common db symbolizer tests tracer tui man .ci)

# Usage: files FIND-TEST...
files() {
    find "${folders[@]}" -type f \( "$@" \) 2>/dev/null | sort
}

# Usage: lint COMMAND... <FILE-NAMES
lint() {
    xargs -r "$@" || status=1
}

lint clang-format --dry-run --Werror < <(files -name '*.[ch]' -o -name '*.cc')
lint shellcheck -x < <(files -name '*.sh' -o -name '*.bash' -o -name '*.bats' -o -path .ci/run)
# Which other manuals a machine has installed is no fault of these.
grep -vE 'referenced manual not found|outdated mandoc\.db' <(mandoc -T lint man/* 2>&1) && status=1

tests/includes.sh || status=1

# Targets leak and misuse the allocator on purpose, which is all that the analyzer would find there.
# clang-tidy counts the warnings that it hid in system headers, even with --quiet.
files -name '*.c' | grep -v '^tests/targets/' |
    xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- "$@" 2>&1 |
    sed '/^[0-9]* warnings\? generated\.$/d' || status=1

exit $status
