#!/usr/bin/env bash
# Usage: lint.sh COMPILER-FLAG...
set -uo pipefail

status=0
llvm=14
folders=(cli common db symbolizer tests tracer tui man .ci)

# Usage: files FIND-TEST...
files() {
    find "${folders[@]}" -type f \( "$@" \) 2>/dev/null | sort
}

# Usage: lint COMMAND... <FILE-NAMES
lint() {
    xargs -r "$@" || status=1
}

# Usage: have_pinned TOOL
# No two versions of clang-format lay code out alike, and each clang-tidy adds checks to the groups
# that we ask for. So one version is the judge, and a system that lacks it says so.
have_pinned() {
    command -v "$1-$llvm" >/dev/null && return
    echo "Not run: $1, since this project uses version $llvm (Debian 12, Ubuntu 22.04)."
    return 1
}

if have_pinned clang-format; then
    lint "clang-format-$llvm" --dry-run --Werror < <(files -name '*.[ch]' -o -name '*.cc')
fi
lint shellcheck -x < <(files -name '*.sh' -o -name '*.bash' -o -name '*.bats' -o -path .ci/run \
    -o -name postinst -o -name prerm)
# Which other manuals a machine has installed is no fault of these. mandoc says so on both its
# streams, so each must be written in whole lines.
grep -vE 'referenced manual not found|outdated mandoc\.db' <(stdbuf -oL mandoc -T lint man/* 2>&1) &&
    status=1

tests/includes.sh || status=1

# Targets leak and misuse the allocator on purpose, which is all that the analyzer would find there.
# clang-tidy counts the warnings that it hid in system headers, even with --quiet.
# It explores a function up to a number of states, and its own 225,000 take a quarter of an hour.
budget=(-Xclang -analyzer-config -Xclang "max-nodes=${ANALYZER_STATES:-40000}")
have_pinned clang-tidy || exit $status
files -name '*.c' | grep -v '^tests/targets/' |
    xargs -P "$(nproc)" -I{} "clang-tidy-$llvm" --quiet {} -- "$@" "${budget[@]}" 2>&1 |
    sed '/^[0-9]* warnings\? generated\.$/d' || status=1

exit $status
