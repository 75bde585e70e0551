#!/usr/bin/env bats
# Installing, and what is handed out: the static file, the package and the source archive.

load recording

setup() {
    common_setup
    ! is_sanitized || skip 'a sanitized build is not handed out'
    BUILD=$(dirname "$ALLOCTRACE")
}

# Usage: make_in FOLDER ARGUMENT...
make_in() {
    env -u MAKEFLAGS -u MAKELEVEL make -s -C "$@" 3>&-
}

need_git_checkout() {
    [[ $(git -C "$ROOT" rev-parse --show-toplevel) -ef $ROOT ]] || skip 'needs a git checkout'
}

# Usage: assert_finds_leak PROGRAM
assert_finds_leak() {
    ALLOCTRACE=$1
    start_target "$TARGETS/stepper"
    trace_one_step
    run -0 "$ALLOCTRACE" leaks
    assert_matches "$output" "97.7 KiB +100 .* leak_block +stepper.c:$(line_of stepper.c 'the leak')"
}

@test "install honours DESTDIR and PREFIX, and uninstall removes every file" {
    make_in "$ROOT" BUILD="$BUILD" install DESTDIR="$PWD/a stage" PREFIX=/opt/x
    assert_equal "$(find 'a stage' -type f -printf '%P %m\n' | LC_ALL=C sort)" "\
opt/x/bin/alloctrace 755
opt/x/lib/systemd/system/alloctrace-watch.service 644
opt/x/share/bash-completion/completions/alloctrace 644
opt/x/share/fish/vendor_completions.d/alloctrace.fish 644
$(cd "$ROOT/man" && for page in *; do echo "opt/x/share/man/man${page##*.}/$page 644"; done | LC_ALL=C sort)
opt/x/share/zsh/site-functions/_alloctrace 644"
    make_in "$ROOT" BUILD="$BUILD" uninstall DESTDIR="$PWD/a stage" PREFIX=/opt/x
    assert_equal "$(find 'a stage' -type f)" ''
}

@test "installed from a clone, with the user's compiler and flags, it finds a leak" {
    need_git_checkout
    git clone -q "file://$ROOT" clone
    make_in clone install BUILD=build PREFIX="$PWD/prefix" CC=clang CFLAGS='-O0 -frecord-gcc-switches' \
        LDFLAGS=-Wl,--build-id=0x0123abcd
    assert_equal "$(git -C clone status --short)" ''
    rm -rf clone
    assert_matches "$(readelf -p .GCC.command.line prefix/bin/alloctrace)" 'clang.* -O0'
    assert_contains "$(readelf -n prefix/bin/alloctrace)" 0123abcd
    assert_finds_leak "$PWD/prefix/bin/alloctrace"
}

@test "built with link-time optimization, as distributions do, it finds a leak" {
    make_in "$ROOT" BUILD="$PWD/build" CC=gcc CFLAGS='-O0 -flto=auto' all
    assert_finds_leak "$PWD/build/alloctrace"
}

@test "the Debian package names its libraries, finds a leak, passes lintian and has a sound unit" {
    make_in "$ROOT" BUILD="$BUILD" deb DEB="$PWD/package.deb"
    assert_matches "$(dpkg-deb -f package.deb Depends)" 'libdw1.*libsqlite3-0.*libunwind8'
    dpkg-deb -x package.deb root
    assert_contains "$(mandoc root/usr/share/man/man1/alloctrace.1.gz)" 'heap profiler'
    assert_finds_leak "$PWD/root/usr/bin/alloctrace"

    run -0 lintian --fail-on error,warning package.deb
    assert_equal "$(find root -name '*.wants')" ''
    sed "s|=/usr/bin/|=$PWD/root/usr/bin/|" "$(find root -name '*.service')" >alloctrace-watch.service
    run -0 systemd-analyze verify --man=no ./alloctrace-watch.service
    assert_lacks "$output" alloctrace
}

@test "the source archive holds the last commit, in one folder" {
    need_git_checkout
    make_in "$ROOT" BUILD="$PWD" dist
    local name
    name=$("$ALLOCTRACE" --version | tr ' ' -)
    assert_equal "$(tar -tzf "$name.tar.gz" | grep -v '/$' | sort)" \
        "$(git -C "$ROOT" ls-tree -r --name-only HEAD | sed "s|^|$name/|" | sort)"
}

@test "the static file records, reports and browses in a root with only /proc and /dev" {
    need_root 'to change the root'
    unshare --mount true || skip 'cannot mount here'
    make_in "$ROOT" BUILD="$BUILD" static
    mkdir -p root/{proc,dev}
    cp "$BUILD/alloctrace-static" root/alloctrace
    compile gcc root/demo demo.c -static
    cat >jailed <<'SCRIPT'
#!/usr/bin/env -S unshare --mount sh
mount --rbind /proc root/proc && mount --rbind /dev root/dev &&
    exec env -i TERM="$TERM" "$(command -v chroot)" root /alloctrace "$@"
SCRIPT
    chmod +x jailed

    for option in --fast --depth=99; do
        ./jailed -q --force "$option" -o demo.db -- /demo
        run -0 ./jailed report --by live demo.db
        assert_matches "$output" '2.0 MiB .* open_session +demo.c:[0-9]+'
    done

    for terminal_type in xterm-256color tmux-256color; do
        open_terminal "TERM=$terminal_type ./jailed view; echo left with \$?; read line"
        wait_until on_screen open_session
        terminal send-keys q
        wait_until on_screen 'left with 0'
        terminal send-keys Enter
        wait_until has_ended "${STARTED[-1]}"
    done
}
