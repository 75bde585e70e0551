#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest in guest.bats. Runs the case that the kernel's command line names.

/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
SERVICE=/sys/fs/cgroup/service
TOOLS=/sys/fs/cgroup/tools
mkdir $SERVICE $TOOLS
chmod 777 /tmp
cd /tmp || exit
AS_NOBODY='as-user --reuid=65534 --regid=65534 --clear-groups'
# The first mode is breakpoints.
MODES='--depth=64 --fast --sample=4K'

fail() {
    echo "the case has failed: $*"
    tail -n 20 ./*.log
    poweroff -f
}

wait_until() {
    local deadline=$(($(date +%s) + 200))
    until "$@"; do
        [ "$(date +%s)" -lt $deadline ] || fail "gave up waiting until: $*"
        sleep 0.1
    done
}

has_ended() {
    ! cat /proc/"$1"/task/*/status 2>/dev/null | grep -q '^State:.[^ZX]'
}

has_waited() {
    [ "$(grep -c waiting target.log)" -ge "$1" ] || has_ended "$TARGET"
}

# Usage: start_target COMMAND...
start_target() {
    rm -f orders
    mkfifo orders
    exec 3<>orders
    : >target.log
    sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' $SERVICE "$@" <orders >>target.log 2>&1 &
    TARGET=$!
    STEPS=1
    wait_until has_waited 1
}

try_step() {
    printf s >&3
    STEPS=$((STEPS + 1))
    wait_until has_waited $STEPS
    ! has_ended "$TARGET"
}

step() {
    try_step || fail 'the target has died'
}

finish_target() {
    step
    printf e >&3
    wait "$TARGET" || fail "the target ended with $?"
}

began_or_ended() {
    grep -q '^alloctrace: recording' recorder.log || has_ended "$RECORDER"
}

# Usage: start_recorder ARGUMENT...
start_recorder() {
    : >recorder.log
    sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' $TOOLS alloctrace "$@" 2>>recorder.log &
    RECORDER=$!
}

attach() {
    start_recorder --force -o trace.db -p "$TARGET" "$@"
    wait_until began_or_ended
    ! has_ended "$RECORDER" || fail "it did not attach with $*"
}

detach() {
    kill -TERM "$RECORDER"
    wait_until has_ended "$RECORDER"
    wait "$RECORDER" || fail "the recorder ended with $?"
}

tools_have_ended() {
    grep -q 'populated 0' $TOOLS/cgroup.events
}

# Usage: expect TEXT REGEX
expect() {
    echo "$1" | grep -qE -- "$2" || fail "expected '$2' in: $1"
}

query() {
    alloctrace sql --csv "$@" | tail -n +2 | tr -d '\r'
}

near_limit() {
    local mode
    start_target hoarder 40 0 20000
    echo $(($(cat $SERVICE/memory.current) + 4194304)) >$SERVICE/memory.max
    for mode in $MODES; do
        attach "$mode"
        for _ in $(seq "$([ "$mode" = --depth=64 ] && echo 1 || echo 10)"); do step; done
        detach
        expect "$(query trace.db "SELECT count > 15000 FROM totals WHERE kind = 'heap'")" '^1$'
    done
    expect "$(alloctrace scan -p "$TARGET" --max-pause 60s 2>&1)" hoard
    alloctrace scan -p "$TARGET" --max-pause 60s --method fork >scan.log 2>&1 ||
        expect "$(cat scan.log)" 'room|memory|limit'
    finish_target
    expect "$(cat $SERVICE/memory.events)" 'oom_kill 0'
}

cgroup_kill() {
    local mode
    start_target hoarder 1 0 100
    for mode in $MODES; do
        attach "$mode"
        printf s >&3
        STEPS=$((STEPS + 1))
        echo 1 >$TOOLS/cgroup.kill
        wait_until tools_have_ended
        step
    done
    finish_target
}

freeze() {
    echo 1 >$SERVICE/cgroup.freeze
    wait_until grep -q 'frozen 1' $SERVICE/cgroup.events
}

frozen() {
    local mode
    start_target hoarder 1 0 100
    for mode in $MODES; do
        freeze
        start_recorder --force -o trace.db -p "$TARGET" "$mode"
        wait_until grep -qi 'frozen' recorder.log
        kill -TERM "$RECORDER" 2>/dev/null
        wait_until has_ended "$RECORDER"
        echo 0 >$SERVICE/cgroup.freeze
        wait_until tools_have_ended
        step

        attach "$mode"
        step
        freeze
        kill -TERM "$RECORDER"
        wait_until has_ended "$RECORDER"
        echo 0 >$SERVICE/cgroup.freeze
        step
        wait_until tools_have_ended
        step
    done
    finish_target
}

yama() {
    local scope
    # shellcheck disable=SC2086 # several words
    start_target $AS_NOBODY hoarder 1 0 100
    for scope in 1 2 3; do
        echo $scope >/proc/sys/kernel/yama/ptrace_scope
        expect "$($AS_NOBODY alloctrace --force -d 1 -o user.db -p "$TARGET" 2>&1)" ptrace_scope
        expect "$($AS_NOBODY alloctrace scan -p "$TARGET" 2>&1)" ptrace_scope
        expect "$($AS_NOBODY alloctrace --force -o user.db -- hoarder 1 0 0 2>&1 </dev/null)" \
            "$([ $scope = 1 ] && echo add_to_hoard || echo ptrace_scope)"
        expect "$(alloctrace --force -d 1 -o root.db -p "$TARGET" 2>&1)" \
            "$([ $scope = 3 ] && echo ptrace_scope || echo 'alloctrace: recording')"
    done
    finish_target
}

leaderless() {
    local mode
    expect "$(uname -r)" '^(6\.(1[2-9]|[2-9][0-9])|[7-9])'
    for mode in $MODES; do
        start_target hoarder 1 0 1000 leaderless
        attach "$mode"
        step
        step
        detach
        expect "$(query trace.db "SELECT count > 500 FROM totals WHERE kind = 'heap'")" '^1$'
        step
        attach "$mode"
        step
        detach
        finish_target
    done
}

no_override() {
    local mode
    start_target hoarder 1 0 1000
    for mode in $MODES; do
        start_recorder --force -o trace.db -p "$TARGET" "$mode"
        wait_until began_or_ended
        step
        if has_ended "$RECORDER"; then expect "$(cat recorder.log)" force_override; else detach; fi
        step
    done
    finish_target
}

out_of_memory() {
    echo 100M >$SERVICE/memory.max
    start_recorder watch --cgroup /service --dir traces --scan-at 50% --max-pause 60s
    start_target hoarder 1 10 0
    wait_until began_or_ended
    for _ in 1 2 3 4 5 6; do step; done
    wait_until eval "query traces 'SELECT count(*) FROM scans' | grep -q '^[1-9]'"
    while try_step; do :; done
    wait_until grep -q 'its last file' recorder.log
    expect "$(query traces "SELECT value FROM meta WHERE key = 'ended'")" 'SIGKILL from the OOM killer'
    expect "$(alloctrace leaks traces)" add_to_hoard
    detach
}

"$1"
echo
echo 'the case has passed'
poweroff -f
