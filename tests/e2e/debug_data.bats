#!/usr/bin/env bats
# Each form of debug data gives the right names and lines, or a note that says why not. Names do not
# depend on the engine, so this runs once.

load recording

ENGINE_OPTIONS=(--fast)

# The frames of targets/named.c's first block, up to main.
FRAMES="SELECT function || ':' || ifnull(line, '?') FROM frames WHERE
            stack_id = (SELECT stack_id FROM blocks WHERE kind = 'heap' AND size = 1001)
            AND module GLOB '*/program' AND function <> '_start' ORDER BY depth"

frame() {
    echo "$1:$(line_of named.c "line: $1 ")"
}

assert_frames_named() {
    assert_query "$FRAMES" "$(frame innermost)" "$(frame middle)" "$(frame outer)" "$(frame main)"
    assert_query 'SELECT text FROM notes' ''
}

# With no entries for inlined calls, a function has the line of the code that was inlined into it.
assert_lines_only() {
    assert_query "$FRAMES" "outer:$(line_of named.c 'line: innermost ')" "$(frame main)"
}

# Usage: assert_program_named [OPTION...]
assert_program_named() {
    record -q --force "$@" -- ./program
    assert_frames_named
}

# Usage: assert_program_noted REGEX. The user is told at once, and so is a later reader.
assert_program_noted() {
    run -0 record --force -- ./program
    assert_matches "$output" "warning: Names in $PWD/program are incomplete: .*$1"
    run -0 "$ALLOCTRACE" report "$TRACE"
    assert_matches "$(tr -s '\n ' ' ' <<<"$output")" "Names in $PWD/program are incomplete: .*$1"
}

# Usage: build_split COMPILER FLAG... The unit comes second, so that its tables do not start at 0.
build_split() {
    cp "$ROOT/tests/targets/named.c" .
    echo 'static inline int twice(int n) { return 2 * n; } int other(int n) { return twice(n); }' >other.c
    "$1" -O2 -g -gsplit-dwarf -fno-builtin "${@:2}" -c other.c named.c
    "$1" -o program other.o named.o
}

@test "sections compressed with zstd, zlib or in the older GNU way" {
    local method
    for method in zstd zlib-gabi zlib-gnu; do
        objcopy --compress-debug-sections="$method" "$TARGETS/named" program
        assert_program_named
    done
}

@test "each version of DWARF, and its 64-bit form" {
    local flag
    for flag in -gdwarf-2 -gdwarf-3 -gdwarf64; do
        compile gcc program named.c "$flag"
        assert_program_named
    done
}

@test "line tables that no unit describes still give lines" {
    compile clang program named.c -gline-directives-only
    record -q -- ./program
    assert_lines_only
    assert_query "SELECT DISTINCT file LIKE '%named.c' FROM frames WHERE function = 'outer'" 1
    assert_query 'SELECT text FROM notes' ''
}

@test "debug data that is not DWARF gets a note that names it" {
    local format
    for format in CTF BTF; do
        gcc -O2 -fno-builtin "-g${format,,}" -o program "$ROOT/tests/targets/named.c"
        assert_program_noted "in the $format format"
    done
}

@test "the lines of a function that the linker dropped are not lent to real code" {
    {
        cat "$ROOT/tests/targets/named.c"
        echo 'volatile int sink; void dropped(void) {'
        seq -f 'sink = sink * 3 + %g;' 1000
        echo '}'
    } >large.c
    local linker
    for linker in bfd gold lld; do
        gcc -O2 -g -fno-builtin -pie -ffunction-sections -fuse-ld="$linker" -Wl,--gc-sections \
            -o program large.c
        assert_program_named
    done
}

@test "MiniDebugInfo names the functions of a stripped program" {
    objcopy --only-keep-debug "$TARGETS/named" full
    objcopy --strip-all --keep-symbol=outer --keep-symbol=main full mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$TARGETS/named" program
    record -q -- ./program
    assert_query "$FRAMES" 'outer:?' 'main:?'

    head -c 100 mini.xz >cut.xz
    objcopy --strip-all --add-section .gnu_debugdata=cut.xz "$TARGETS/named" program
    assert_program_noted MiniDebugInfo
}

@test "split DWARF in .dwo files" {
    local compiler version
    for compiler in gcc clang; do
        for version in 4 5; do
            build_split "$compiler" "-gdwarf-$version"
            assert_program_named
        done
    done
}

@test "split DWARF in a package" {
    build_split gcc -gdwarf-4
    dwp -o program.dwp other.dwo named.dwo
    rm ./*.dwo
    assert_program_named

    build_split clang -gdwarf-5
    llvm-dwp -o program.dwp other.dwo named.dwo
    rm ./*.dwo
    assert_program_named
}

@test "split DWARF that is missing gets a note, until symbolize is given it" {
    build_split gcc
    mkdir elsewhere
    mv named.dwo elsewhere
    mkfifo named.dwo
    assert_program_noted 'split DWARF.*named\.dwo'
    run -0 "$ALLOCTRACE" symbolize "$TRACE"
    assert_contains "$output" named.dwo
    assert_query 'SELECT count(*) FROM notes' 1

    "$ALLOCTRACE" symbolize --debug-dir elsewhere "$TRACE"
    assert_frames_named
    assert_program_named --debug-dir elsewhere
}

@test "split DWARF of another build is not used" {
    build_split gcc -Dmiddle=renamed
    mv named.dwo old.dwo
    build_split gcc
    mv old.dwo named.dwo
    assert_program_noted 'split DWARF'
    assert_query "SELECT count(*) FROM frames WHERE function = 'renamed'" 0
}

@test "entries that dwz has moved to a shared file" {
    local form
    for form in '' --dwarf-5; do
        compile gcc program named.c
        cp program twin
        dwz $form -m "$PWD/shared.debug" program twin
        assert_program_named
        mkdir -p elsewhere
        mv shared.debug elsewhere/any-name
        assert_program_named --debug-dir elsewhere
        assert_program_noted 'dwz .*shared\.debug'
    done
}

@test "a recording finds in --debug-dir what symbolize does" {
    mkdir -p builds/old
    cp "$TARGETS/named" builds/old/anything
    strip -o program "$TARGETS/named"
    assert_program_named --debug-dir builds
    assert_program_named --debug-dir builds/old/anything
    run -2 record --debug-dir missing -- ./program
    assert_contains "$output" missing
}

@test "a debug file of another build gets a note" {
    objcopy --only-keep-debug "$TARGETS/stepper" program.debug
    objcopy --strip-all --add-gnu-debuglink=program.debug "$TARGETS/named" program
    assert_program_noted 'program\.debug is of another build'
}

@test "damaged debug data gets a note" {
    head -c 400 /dev/zero | tr '\0' x >junk
    objcopy --update-section .debug_info=junk "$TARGETS/named" program
    assert_program_noted 'DWARF is damaged'

    for section in .debug_str .debug_rnglists; do
        objcopy --remove-section "$section" "$TARGETS/named" program
        assert_program_noted 'DWARF is damaged'
    done

    head -c -500 "$TARGETS/named" >program
    assert_program_noted 'sections is damaged or cut off'
}

@test "debug data that unpacks to far more than its file could hold is not read" {
    truncate -s 300M zeros
    objcopy --update-section .debug_info=zeros "$TARGETS/named" huge
    objcopy --compress-debug-sections=zstd huge program
    rm huge
    assert_program_noted 'far more debug data'
    assert_lines_only
}

@test "a debug file is not read for a program whose user could not read it" {
    enter_public_folder
    objcopy --only-keep-debug "$TARGETS/named" program.debug
    objcopy --strip-all --add-gnu-debuglink=program.debug "$TARGETS/named" program
    chmod 755 program
    chmod 600 program.debug
    run -0 record -- "${AS_NOBODY[@]}" ./program
    assert_contains "$output" "program.debug is not readable by the traced program's user"
    assert_query "$FRAMES" ''

    chmod 644 program.debug
    record -q --force -- "${AS_NOBODY[@]}" ./program
    assert_frames_named
}

@test "a library that can be read only from memory gets a note" {
    enter_public_folder
    cp "$TARGETS/traceable" .
    compile gcc libnamed.so stepper.c -shared -fPIC -Dmain=run_stepper
    gcc -x c -o program - -L. -lnamed -Wl,-rpath,"$PWD" \
        <<<'int run_stepper(int, char **); int main(int c, char **v) { return run_stepper(c, v); }'
    chmod a+rx ./*
    start_target "${AS_NOBODY[@]}" ./traceable ./program
    rm libnamed.so
    ALLOCTRACE=./alloctrace-as-nobody attach "$TARGET"
    step
    detach
    finish_target
    assert_matches "$(query 'SELECT text FROM notes')" 'libnamed\.so are incomplete: the file was deleted'
}
