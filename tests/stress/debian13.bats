#!/usr/bin/env bats
# A new user's commands pass in a fresh Debian 13 root, with its newer compilers, glibc, elfutils
# and allocators. It takes about 5 GB. Set DEBIAN13_ROOT to a folder to keep the root between runs.

load ../e2e/helpers

setup_file() {
    need_root 'to install and enter another root'
    command -v debootstrap >/dev/null || skip 'needs debootstrap'
    export DEBIAN13_ROOT=${DEBIAN13_ROOT:-$BATS_FILE_TMPDIR/root}
    [[ -x $DEBIAN13_ROOT/usr/bin/make ]] ||
        debootstrap --variant=minbase --include=make trixie "$DEBIAN13_ROOT" >/dev/null
    cp /etc/hosts /etc/resolv.conf "$DEBIAN13_ROOT/etc"
    rm -rf "$DEBIAN13_ROOT/src"
    git clone -q "file://$ROOT" "$DEBIAN13_ROOT/src"
}

# Usage: inside COMMAND. The mounts end with it. A chroot would forbid the tests' user namespaces.
inside() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount sh -ec '
        mount --bind "$0" "$0"
        cd "$0"
        for folder in proc sys dev; do mount --rbind "/$folder" "$folder"; done
        pivot_root . mnt
        umount --lazy /mnt
        cd /src
        exec env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 sh -c "$1"' "$DEBIAN13_ROOT" "$1" 3>&-
}

@test "make deps static gives a program that records, with names" {
    inside 'make -s deps static'
    run -0 inside 'make -s build/targets/stepper &&
                   build/alloctrace-static -q --force -o /tmp/static.db -- build/targets/stepper &&
                   build/alloctrace-static report /tmp/static.db'
    assert_matches "$output" 'leak_block +stepper\.c:[0-9]+'
}

@test "make deps check passes" {
    inside 'make deps check'
}
