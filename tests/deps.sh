#!/usr/bin/env bash
# Usage: deps.sh [MAKE-GOAL...]
# Installs what these goals need, on Debian or Ubuntu. With no goal, that is everything.
set -euo pipefail

packages=(
    # To build.
    gcc libc6-dev libunwind-dev libdw-dev libelf-dev libsqlite3-dev libncurses-dev libcapstone-dev
    libiberty-dev libprotobuf-c-dev protobuf-c-compiler zlib1g-dev libstb-dev libevent-dev liblzma-dev libzstd-dev
    # To link statically and to package.
    libbz2-dev dpkg-dev git
)
for_tests=(
    # To lint, and to run the tests.
    clang clang-format clang-tidy shellcheck mandoc bats libcmocka-dev sqlite3 tmux jq procps
    ncurses-term libxml2-utils zsh fish
    # Programs, compilers and allocators to trace.
    g++ lld musl-tools rustc golang-go libjemalloc-dev libgoogle-perftools-dev libmimalloc-dev
    libtbbmalloc2
    libc6-dbg redis-server redis-tools nginx nodejs python3 python3-numpy libpython3-dev
    default-jdk-headless binutils-gold dwz llvm xz-utils
    gunicorn uwsgi-core uwsgi-plugin-python3
    # To compare with, and to read what alloctrace exports.
    valgrind heaptrack time gdb strace babeltrace2 prometheus curl lintian systemd elfutils debuginfod libdevel-nytprof-perl
)
# Ubuntu has Chromium only as a snap; without it, the test of the SVG's script is skipped.
if grep -qx ID=debian /etc/os-release; then
    for_tests+=(chromium)
fi
if (($# == 0)) || [[ " $* " =~ \ (check|test|test-programs|targets|lint|stress|bench)\  ]]; then
    packages+=("${for_tests[@]}")
fi
if (($# == 0)) || [[ " $* " == *" stress "* ]]; then
    packages+=(qemu-system-x86 busybox-static cpio postgresql debootstrap)
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' | sed -n 's/^installed //p' |
    tr -s ', ' '\n')
missing=()
for package in "${packages[@]}"; do
    grep -qxF "$package" <<<"$installed" || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# The tests start their own servers, so the packages must not start theirs, now or at the next
# boot. An administrator's own policy stays as it is.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap 'as_root rm -f "$policy"' EXIT
    as_root install -m 755 /dev/stdin "$policy" <<<$'#!/bin/sh\nexit 101'
fi

echo "Installing: ${missing[*]}"
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"

for server in redis-server nginx prometheus postgresql; do
    if [[ " ${missing[*]} " == *" $server "* ]]; then
        as_root update-rc.d "$server" disable
    fi
done
