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

# Usage: allow_includes FOLDER PATTERN, where PATTERN matches what it may include from other folders.
allow_includes() {
    ! grep -rnE --include='*.[chS]' '^#include "' "$1" | grep -vE "#include \"($1/|common/|$2)"
}

# Usage: confine PATTERN FOLDER, where PATTERN matches the system headers that only FOLDER may use.
confine() {
    ! grep -rnE "^#include <($1)" cli common db symbolizer tracer tui | grep -v "^$2/"
}

includes_follow_the_design() {
    local wrong=0
    allow_includes cli 'tui/|tracer/|symbolizer/|db/' || wrong=1
    allow_includes common common/ || wrong=1
    allow_includes db common/ || wrong=1
    allow_includes symbolizer common/ || wrong=1
    allow_includes tracer 'symbolizer/|db/(schema|writer)' || wrong=1
    allow_includes tui db/ || wrong=1
    grep -rnE '^#include "db/(writer|naming)' tui && wrong=1
    grep -rnE '^#include "db/(query|[a-z_]*_private)\.h' cli tracer tui && wrong=1
    confine 'sys/ptrace\.h|libunwind' tracer || wrong=1
    confine 'sqlite3\.h' db || wrong=1
    confine '(ncursesw/)?(n?curses|term)\.h' tui || wrong=1
    return $wrong
}

lint clang-format --dry-run --Werror < <(files -name '*.[ch]' -o -name '*.cc')
lint shellcheck -x < <(files -name '*.sh' -o -name '*.bash' -o -name '*.bats' -o -path .ci/run)
# Which other manuals a machine has installed is no fault of these.
grep -vE 'referenced manual not found|outdated mandoc\.db' <(mandoc -T lint man/* 2>&1) && status=1

if ! includes_follow_the_design; then
    echo 'The includes above cross a boundary; see alloctrace-internals(7).'
    status=1
fi

# Targets leak and misuse the allocator on purpose, which is all that the analyzer would find there.
# clang-tidy counts the warnings that it hid in system headers, even with --quiet.
files -name '*.c' | grep -v '^tests/targets/' |
    xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- "$@" 2>&1 |
    sed '/^[0-9]* warnings\? generated\.$/d' || status=1

exit $status
