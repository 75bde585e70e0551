#!/usr/bin/env bats
# A refusal names its cause and a remedy, harms nothing, and leaves no file.

load recording

# Usage: assert_refused PID REGEX...
assert_refused() {
    local pattern
    run -1 --separate-stderr record -p "$1"
    assert_equal "$output" ''
    for pattern in "${@:2}"; do
        assert_matches "$stderr" "$pattern"
    done
    assert_lacks "$stderr" 'alloctrace: recording'
    [[ ! -e $TRACE ]]
}

# Usage: assert_target_refused REGEX...
assert_target_refused() {
    remember_target
    assert_refused "$TARGET" "\\b$TARGET\\b" "$@"
    assert_restored
    finish_target
}

@test "a process that does not exist" {
    assert_refused 4194304 4194304 'no such process|not exist|no process'
}

@test "a zombie" {
    start_target "$TARGETS/lifecycle" has_a_zombie
    assert_refused "$(head -n 1 target.log)" zombie
}

@test "a process that is already traced" {
    start_target "$TARGETS/stepper"
    TRACE=first.db attach "$TARGET"
    assert_refused "$TARGET" 'already' "\\b$(status_field "$TARGET" TracerPid)\\b" alloctrace
    step
    detach
    TRACE=first.db assert_stepper_counted 1
}

@test "a process of another user" {
    enter_public_folder
    start_target ./stepper
    ALLOCTRACE=./alloctrace-as-nobody assert_target_refused 'user|uid' 'sudo|as root'
}

@test "root without CAP_SYS_PTRACE, as in a container" {
    enter_public_folder
    start_target "${AS_NOBODY[@]}" ./stepper
    printf '#!/bin/sh\nexec setpriv --bounding-set=-sys_ptrace ./alloctrace "$@"\n' >limited
    chmod +x limited
    ALLOCTRACE=./limited assert_target_refused SYS_PTRACE
}

@test "Yama" {
    [[ $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) == [12] ]] ||
        skip 'needs Yama to restrict ptrace'
    local as=()
    if ((EUID == 0)); then
        enter_public_folder
        as=("${AS_NOBODY[@]}") ALLOCTRACE=./alloctrace-as-nobody
    fi
    spawn "${as[@]}" sleep 600
    wait_until grep -qx sleep "/proc/$PID/comm"
    assert_refused "$PID" yama ptrace_scope
}

@test "a seccomp filter that cannot be suspended" {
    enter_public_folder
    start_target "${AS_NOBODY[@]}" ./sandbox kill ./stepper
    ALLOCTRACE=./alloctrace-as-nobody assert_target_refused seccomp --ignore-seccomp
}

@test "--ignore-seccomp goes on despite the filter" {
    enter_public_folder
    start_target "${AS_NOBODY[@]}" ./sandbox allow ./stepper
    ALLOCTRACE=./alloctrace-as-nobody trace_one_step --ignore-seccomp
    assert_stepper_counted 1
    finish_target
}

@test "a 32-bit process" {
    # shellcheck disable=SC2016 # $29 is the system call pause
    as --32 -o program.o <<<'.globl _start; _start: mov $29, %eax; int $0x80; jmp _start'
    ld -m elf_i386 -o program program.o
    spawn "$TARGETS/traceable" ./program
    wait_until eval "grep -qx program /proc/$PID/comm || has_ended $PID"
    has_ended "$PID" && skip 'this kernel runs no 32-bit programs'
    assert_refused "$PID" 32-bit
    is_untraced "$PID"
}

@test "a stripped static program" {
    compile gcc program stepper.c -static -s
    start_target ./program
    assert_target_refused 'no allocator' stripped --hook
}

@test "a Go program" {
    cat >main.go <<'GO'
package main

import "os"

func main() {
	for order := []byte{'s'}; order[0] == 's'; os.Stdin.Read(order) {
		os.Stdout.WriteString("waiting\n")
	}
}
GO
    GOCACHE=$BATS_FILE_TMPDIR/go CGO_ENABLED=0 go build -o program main.go
    start_target ./program
    run -1 record --hook runtime.mallocgc:size=arg1 -p "$TARGET"
    assert_matches "$output" 'runtime.mallocgc: that is Go code.*pprof'
    assert_target_refused '\bGo\b'
}

@test "a recording with no events is a warning with the likely reasons" {
    start_target "$TARGETS/stepper"
    run -0 record -d 100ms -p "$TARGET"
    assert_matches "$output" 'no (events|allocations)'
    assert_matches "$output" 'idle|--hook'
    assert_sound
}

@test "wrong usage exits with 2 and one line" {
    local arguments
    for arguments in '-p' '-p abc' '-p 0' '-p -5' '-p 12x' '-p 99999999999' '-p 4194304 -- true' \
        '--bogus -p 4194304' '-d soon -p 4194304' '--depth 0 -p 4194304' '--depth x -p 4194304' \
        '--sample big -p 4194304' '--max-size -1 -p 4194304' '--min-lifetime 1q -p 4194304'; do
        echo "alloctrace $arguments"
        # shellcheck disable=SC2086 # several words
        run -2 record $arguments
        assert_equal "${#lines[@]}" 1
    done
    run -2 record
    [[ ! -e $TRACE ]]
}
