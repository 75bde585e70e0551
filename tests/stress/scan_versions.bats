#!/usr/bin/env bats
# The walkers on other releases of their allocators, from conda-forge and from other releases of
# Debian. They are kept in ALLOCATOR_RELEASES, one folder each.

load ../e2e/scan

RELEASES=${ALLOCATOR_RELEASES:-$ROOT/build/allocators}
SYSROOT=x86_64-conda-linux-gnu/sysroot

# Usage: fetch_conda PACKAGE=VERSION. Sets FOLDER.
fetch_conda() {
    FOLDER=$RELEASES/$1
    [[ ! -d $FOLDER ]] || return 0
    command -v micromamba >/dev/null || skip 'needs micromamba'
    micromamba create -q -y --no-deps -p "$FOLDER" -c conda-forge "$1"
}

# Usage: fetch_debian SUITE. Unpacks its libc and allocators, and sets FOLDER to their folder.
fetch_debian() {
    FOLDER=$RELEASES/$1/usr/lib/x86_64-linux-gnu
    [[ ! -d $FOLDER ]] || return 0
    local mirror package
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    [[ $mirror ]] || skip 'needs Debian'
    mkdir -p lists/partial "$RELEASES"
    echo "deb $mirror $1 main" >sources.list
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Dir::State::status=/dev/null)
    "${apt[@]}" update
    "${apt[@]}" download libc6 libgcc-s1 libstdc++6 libjemalloc2 libtcmalloc-minimal4t64 libmimalloc3
    for package in *.deb; do
        dpkg -x "$package" "$RELEASES/$1"
    done
}

# Usage: build_heaps [LIBC-FOLDER]. Makes a program that any glibc can run, and that uses this one.
build_heaps() {
    local libc=${1-} FOLDER
    fetch_conda sysroot_linux-64=2.17
    local old=$FOLDER/$SYSROOT
    compile gcc heaps heaps.c --sysroot="$old" -B"$old/usr/lib64" -L"$old/usr/lib64" -ldl \
        -idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu \
        ${libc:+"-Wl,--dynamic-linker=$libc/ld-linux-x86-64.so.2,-rpath=$libc,--disable-new-dtags"}
}

# Usage: assert_walked ALLOCATOR [LIBRARY]
assert_walked() {
    local program=(env "LD_PRELOAD=${2-}" ./heaps)
    start_target "${program[@]}" leaks
    scan
    assert_known_leaks "$1"
    finish_target
    start_target "${program[@]}" census
    assert_census "$1"
    finish_target
    start_target "${program[@]}" churn
    scan_churn "${SCANS:-40}" 90
    finish_target
}

assert_glibc_walked() {
    fetch_conda "sysroot_linux-64=$1"
    build_heaps "$FOLDER/$SYSROOT/lib64"
    assert_walked glibc
}

# Usage: assert_conda_walked ALLOCATOR PACKAGE=VERSION LIBRARY
assert_conda_walked() {
    fetch_conda "$2"
    build_heaps
    LIBRARY_BLOCKS=12 assert_walked "$1" "$FOLDER/lib/$3"
}

# Usage: assert_debian_walked SUITE ALLOCATOR [LIBRARY]
assert_debian_walked() {
    fetch_debian "$1"
    build_heaps "$FOLDER"
    assert_walked "$2" "${3:+$FOLDER/$3}"
}

@test "glibc 2.17" {
    assert_glibc_walked 2.17
}

@test "glibc 2.28" {
    assert_glibc_walked 2.28
}

@test "glibc 2.34" {
    assert_glibc_walked 2.34
}

@test "glibc 2.39" {
    assert_glibc_walked 2.39
}

@test "the glibc of Debian 13" {
    assert_debian_walked trixie glibc
}

@test "the glibc of Debian 14" {
    assert_debian_walked forky glibc
}

@test "jemalloc 5.0.1" {
    assert_conda_walked jemalloc jemalloc=5.0.1 libjemalloc.so.2
}

@test "jemalloc 5.1.0" {
    assert_conda_walked jemalloc jemalloc=5.1.0 libjemalloc.so.2
}

@test "jemalloc 5.2.1" {
    assert_conda_walked jemalloc libjemalloc=5.2.1 libjemalloc.so.2
}

@test "the jemalloc of Debian 13, which is built for addresses of 57 bits" {
    assert_debian_walked trixie jemalloc libjemalloc.so.2
}

@test "the jemalloc of Debian 14" {
    assert_debian_walked forky jemalloc libjemalloc.so.2
}

@test "gperftools 2.7" {
    assert_conda_walked tcmalloc gperftools=2.7 libtcmalloc_minimal.so.4
}

@test "gperftools 2.9.1" {
    assert_conda_walked tcmalloc gperftools=2.9.1 libtcmalloc_minimal.so.4
}

@test "gperftools 2.17.2" {
    assert_conda_walked tcmalloc gperftools=2.17.2 libtcmalloc_minimal.so.4
}

@test "the gperftools of Debian 13" {
    assert_debian_walked trixie tcmalloc libtcmalloc_minimal.so.4
}

@test "the gperftools of Debian 14" {
    assert_debian_walked forky tcmalloc libtcmalloc_minimal.so.4
}

@test "mimalloc 3 is not known, and nothing is called lost" {
    fetch_debian trixie
    build_heaps "$FOLDER"
    start_target env "LD_PRELOAD=$FOLDER/libmimalloc.so.3" ./heaps leaks
    scan
    assert_query 'SELECT complete FROM scans' 0
    assert_equal "$(blocks_in lost)" '0|0'
}
