# What the suites of `alloctrace watch` share.

load ../e2e/recording

# Usage: copy_service [PROGRAM]. Sets SERVICE to a copy with a name that no other test's process has.
copy_service() {
    SERVICE=s$BASHPID
    cp "$TARGETS/${1:-stepper}" "$SERVICE"
}

# Usage: start_watcher OPTION... Sets WATCHER, and returns once it is ready. Its files go in `traces`.
start_watcher() {
    local PID
    : >watch.log
    spawn setsid "$ALLOCTRACE" watch --dir "${FOLDER:-traces}" "$@" 2>>watch.log
    WATCHER=$PID
    wait_until eval "has_logged '^alloctrace: watching' || has_ended $WATCHER"
    has_logged '^alloctrace: watching' || fail "$(<watch.log)"
}

stop_watcher() {
    kill -TERM "$WATCHER"
    await "$WATCHER"
}

has_logged() {
    grep -qE -- "$1" watch.log
}

# Usage: wait_for_recording PID
wait_for_recording() {
    wait_until has_logged "^alloctrace: recording .* \(pid $1\)" || fail "$(<watch.log)"
}

# Usage: files_of PID. Prints its traces, the oldest first.
files_of() {
    compgen -G "${FOLDER:-traces}/watch.*.$1.db" | LC_ALL=C sort
}

# Usage: has_files PID COUNT
has_files() {
    (($(files_of "$1" | wc -l) >= $2))
}

# Usage: in_newest PID COMMAND... Runs the command with TRACE set to the newest file of the process.
in_newest() {
    TRACE=$(files_of "$1" | tail -n 1) "${@:2}"
}

# Usage: wait_for_rotation PID. Returns once a file exists that began after the call.
wait_for_rotation() {
    local newest
    for _ in 1 2; do
        newest=$(files_of "$1" | tail -n 1)
        wait_until eval "[[ \$(files_of $1 | tail -n 1) != '$newest' ]]"
    done
}

folder_bytes() {
    find "${FOLDER:-traces}" -name 'watch.*' -printf '%s\n' 2>/dev/null | awk '{ sum += $1 } END { print sum + 0 }'
}

# Usage: helpers_named NAME. Prints the watcher's children of this name.
helpers_named() {
    pgrep -P "$WATCHER" -x "$1"
}

# Sets ADDRESS to where the watcher listens.
find_address() {
    ADDRESS=$(sed -n 's/^alloctrace: watching.*listening on //p' watch.log)
}

# Usage: get PATH [CURL-OPTION...]
get() {
    curl --noproxy '*' -sS --max-time "$PATIENCE" "${@:2}" "http://$ADDRESS$1"
}

# Usage: status_of PATH [CURL-OPTION...]
status_of() {
    get "$@" -o /dev/null -w '%{http_code}'
}

# Usage: metric NAME PID
metric() {
    get /metrics | sed -n "s/^alloctrace_$1{pid=\"$2\",.*} //p"
}

metric_is() {
    [[ $(metric "$1" "$2") == "$3" ]]
}
