#!/usr/bin/env bash
# Every build, test and lint. Each build has a folder of its own, so that objects compiled with
# other flags cannot pass for checked ones. To save time, the sanitized build runs each recording
# suite on one engine; SANITIZED_ENGINES= runs it on all.
set -uo pipefail
shopt -s nullglob
unset MAKEFLAGS MAKELEVEL

top=${BUILD:-build}
stages=$top/stages.tap
sanitizers='-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'

# Usage: stage TITLE FOLDER MAKE-ARGUMENT...
stage() {
    echo "== $1"
    if make -s WERROR=-Werror BUILD="$top/$2" TARGETS="$top/targets" "${@:3}"; then
        echo "ok - $1" >>"$stages"
    else
        echo "not ok - $1" >>"$stages"
    fi
}

mkdir -p "$top"
rm -rf "$stages" "$top"/*/results

stage 'build with clang' clang CC=clang all
stage 'build with gcc, and test' gcc CC=gcc test
stage 'build with ASan and UBSan, and test' sanitized CC=gcc CFLAGS="-O1 -g $sanitizers" \
    ENGINES="${SANITIZED_ENGINES-one}" test
stage 'lint' gcc CC=gcc lint

echo '== total'
# Each failure again with its explanation, since the end of a long log is what gets read.
awk 'FNR == 1 || /^(not )?ok / { failed = /^not/ } failed { print FILENAME ": " $0 }' \
    "$stages" "$top"/*/results/*.tap
tests/tally.sh "$stages" "$top"/*/results/*.tap
