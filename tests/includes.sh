#!/usr/bin/env bash
# Checks that includes run one way, as alloctrace-internals(7) draws them.
set -uo pipefail

sources=(cli common db symbolizer tracer tui)

# What each folder may include besides its own files and common/, as prefixes of paths. A file takes
# the row of the nearest folder above it, and a new top folder or process needs a row.
lowest='tracer/arch/ tracer/linux/ tracer/protocol/'
reading='db/schema.h db/scan.h db/series.h db/read/ db/analysis/ db/describe/'
declare -A may_include=(
    [common]=''
    [symbolizer]='tracer/arch/'
    [db]=''
    [db/write]='db/schema.h db/series.h db/scan.h db/read/query.h db/read/trace.h' # symbolize reads what it names
    [db/read]='db/schema.h db/scan.h db/series.h'
    [db/analysis]='db/schema.h db/scan.h db/read/'
    [db/describe]='db/schema.h db/scan.h db/read/ db/analysis/'
    [tracer/arch]=''
    [tracer/linux]=''
    [tracer/protocol]='tracer/arch/ tracer/linux/'
    [tracer/capture]=$lowest
    [tracer/probe]="$lowest tracer/capture/"
    [tracer/holder]="$lowest tracer/capture/"
    [tracer/scan]="$lowest tracer/holder/ tracer/capture/ symbolizer/ db/schema.h db/scan.h db/write/"
    [tracer/recorder]="$lowest tracer/capture/ tracer/holder/holder.h tracer/scan/ symbolizer/
                       db/schema.h db/scan.h db/write/"
    [tracer/watch]="$lowest tracer/recorder/ db/schema.h db/scan.h db/series.h db/write/"
    [tui]=$reading
    [cli]="$reading db/write/ symbolizer/ tui/ tracer/linux/ tracer/protocol/ tracer/recorder/
           tracer/scan/ tracer/watch/"
)

# Prints "FILE HEADER" for every include of one of the project's own headers.
own_includes() {
    grep -rE --include='*.[chS]' '^#include "' "${sources[@]}" | sed -E 's/:#include "([^"]*)".*/ \1/'
}

# Usage: is_allowed FILE HEADER
is_allowed() {
    local folder=${1%/*} prefix
    until [[ -v may_include[$folder] ]]; do
        [[ $folder == */* ]] || return 1
        folder=${folder%/*}
    done
    # A private header is for the files beside and below it.
    [[ $2 != *_private.h || $1 == "${2%/*}"/* ]] || return 1
    for prefix in "$folder/" common/ ${may_include[$folder]}; do
        [[ $2 == "$prefix"* ]] && return 0
    done
    return 1
}

check_directions() {
    local file header wrong=0
    while read -r file header; do
        is_allowed "$file" "$header" && continue
        echo "$file may not include $header; see tests/includes.sh."
        wrong=1
    done < <(own_includes)
    return $wrong
}

# A module is a .c file with its header. tsort names the members of each circle among them.
check_circles() {
    own_includes | sed -E 's/\.[chS]( |$)/\1/g' | tsort 2>&1 >/dev/null |
        sed -E 's/^tsort: .*loop:$/These modules include each other:/; s/^tsort: /    /'
}

# Usage: confine PATTERN FOLDER..., where PATTERN matches system headers that only FOLDERs may use.
confine() {
    local IFS='|'
    ! grep -rnE "^#include <($1)" "${sources[@]}" | grep -vE "^(${*:2})" |
        sed "s,\$, belongs in ${*:2}," | grep .
}

status=0
check_directions || status=1
check_circles || status=1
confine 'sys/ptrace\.h' tracer/holder/ tracer/arch/ || status=1
confine 'libunwind' tracer/recorder/ tracer/arch/ tracer/scan/ || status=1
confine 'sqlite3\.h' db/read/ db/write/ db/schema || status=1
confine '(ncursesw/)?(n?curses|term)\.h' tui/ || status=1
confine 'event2/' cli/serve/ || status=1
exit $status
