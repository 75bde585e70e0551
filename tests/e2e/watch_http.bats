#!/usr/bin/env bats
# alloctrace watch --listen, with the clients that people use.

load watch

TOKEN=correct-horse-battery

# Usage: serve_one_step [OPTION...]. Watches a stepper, and returns once its step is served.
serve_one_step() {
    start_target "${PROGRAM:-$TARGETS/stepper}"
    start_watcher -p "$TARGET" --fast --listen 127.0.0.1:0 "$@"
    find_address
    wait_for_recording "$TARGET"
    step
    wait_until in_newest "$TARGET" site_is leak_block '100|100000|100|100000'
}

pprof() {
    HOME=$PWD PPROF_TMPDIR=$PWD no_proxy='*' go tool pprof -symbolize=none -unit=B "$@" 2>&1 3>&-
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

@test "go tool pprof shows the leak of each process, and of none that has died" {
    local dead
    copy_service
    start_watcher --name "$SERVICE" --fast --listen 127.0.0.1:0
    find_address
    run -0 pprof -top "http://$ADDRESS/debug/pprof/heap"
    for _ in 1 2; do
        dead=${TARGET-}
        start_target "./$SERVICE"
        wait_for_recording "$TARGET"
        step
        wait_until metric_is heap_live_bytes "$TARGET" 100000
    done
    run -0 pprof -top "http://$ADDRESS/debug/pprof/heap"
    assert_matches "$output" '^ *200000B +100% .* leak_block'
    run -0 pprof -tags "http://$ADDRESS/debug/pprof/heap"
    assert_matches "$output" "100000.0B .*: $dead\$"
    assert_matches "$output" "200000.0B .*: $SERVICE\$"
    run -0 pprof -top "http://$ADDRESS/debug/pprof/allocs?pid=$TARGET"
    assert_matches "$output" '^ *15000B .* use_scratch'

    kill -KILL "$dead"
    await "$dead" 137
    run -0 pprof -top "http://$ADDRESS/debug/pprof/heap"
    assert_matches "$output" '^ *100000B +100% .* leak_block'
    assert_lacks "$(get /metrics)$(get /targets)" "\"$dead\""
    assert_equal "$(status_of "/debug/pprof/heap?pid=$dead")" 404
}

prometheus_has() {
    [[ $(ADDRESS=$1 get /api/v1/query --data-urlencode "query=$2" 2>/dev/null |
        jq -r '.data.result[0].value[1]') == "$3" ]]
}

@test "Prometheus finds the target and scrapes it, with the manual's configuration" {
    local port
    echo "$TOKEN" >token
    serve_one_step --token-file token
    port=$(free_port)
    {
        echo 'global: {scrape_interval: 1s}'
        sed -n '/^scrape_configs:/,/^\.Ed/{ /^\.Ed/d; s,/etc/prometheus/alloctrace-,,; p }' \
            "$ROOT/man/alloctrace-watch.1" | sed "s/127.0.0.1:9470/$ADDRESS/"
    } >prometheus.yml
    spawn prometheus --config.file=prometheus.yml --storage.tsdb.path=data \
        --web.listen-address="127.0.0.1:$port" 2>prometheus.log
    wait_until prometheus_has "127.0.0.1:$port" \
        "alloctrace_heap_live_bytes{pid=\"$TARGET\",name=\"stepper\"}" 100000
}

@test "promtool finds nothing wrong, and a name stays text in labels" {
    PROGRAM=./$'a"b\\c}\n\e\xff'
    cp "$TARGETS/stepper" "$PROGRAM"
    serve_one_step
    get /metrics >metrics.txt
    run -0 promtool check metrics <metrics.txt
    assert_equal "$output" ''
    assert_contains "$(<metrics.txt)" "live_bytes{pid=\"$TARGET\","'name="a\"b\\c}\\x0a\\x1b\\xff"} 100000'
    assert_equal "$(get /targets | jq -r '.[] | .targets[0], .labels.name')" "$ADDRESS"$'\n''a"b\c}\x0a\x1b\xff'
    assert_equal "$(get /targets -H 'Host: "x' | jq -r '.[].targets[0]')" "$ADDRESS"
    assert_equal "$(grep -cv '^alloctrace: ' watch.log)" 0
}

@test "the server has no privileges, and no trace open" {
    local server
    serve_one_step
    server=$(helpers_named alloctrace-http)
    assert_equal "$(status_field "$server" CapPrm) $(status_field "$server" NoNewPrivs)" '0000000000000000 1'
    need_root 'to change the user'
    assert_equal "$(status_field "$server" Uid) $(status_field "$server" Gid)" "$NOBODY $NOBODY"
    assert_lacks "$(ls -l "/proc/$server/fd")" traces
}

@test "the token is needed, is read as people save it, and is never shown" {
    local form
    for form in '%s' '%s\n' '\xef\xbb\xbf%s\r\n' ' %s \n\n'; do
        # shellcheck disable=SC2059 # the form is a format
        printf "$form" "$TOKEN" >token
        start_watcher --name "none$BASHPID" --listen localhost:0 --token-file token
        find_address
        assert_equal "$(status_of /metrics -H "Authorization: Bearer $TOKEN")" 200
        assert_equal "$(status_of /metrics)" 401
        assert_equal "$(status_of /absent -H "Authorization: Bearer ${TOKEN}x")" 401
        assert_equal "$(status_of /targets -H "Authorization: Bearer $TOKEN$TOKEN")" 401
        assert_equal "$(status_of /targets -H "Authorization: Bearer ${TOKEN%?}")" 401
        stop_watcher
        assert_lacks "$(<watch.log)" "$TOKEN"
    done
}

# Usage: assert_refused STATUS MESSAGE OPTION...
assert_refused() {
    run "-$1" timeout "$PATIENCE" "$ALLOCTRACE" watch --dir traces --name "none$BASHPID" "${@:3}"
    assert_contains "$output" "$2"
    assert_lacks "$output" "$TOKEN"
}

@test "a bad address or token is refused before anything is served" {
    assert_refused 2 'needs --token-file' --listen 0.0.0.0:0
    assert_refused 2 'needs --token-file' --listen '[::]:0'
    assert_refused 2 HOST:PORT --listen 9470
    assert_refused 2 'must be localhost' --listen example:1
    assert_refused 2 'in a file' --listen localhost:0 --token "$TOKEN"
    assert_refused 1 'No such file' --listen localhost:0 --token-file "$TOKEN"
    : >token
    assert_refused 1 empty --listen localhost:0 --token-file token
    echo "$TOKEN" | iconv -t UTF-16 >token
    assert_refused 1 UTF-16 --listen localhost:0 --token-file token
    printf '%s\n' "$TOKEN" "$TOKEN" >token
    assert_refused 1 'more than one word' --listen localhost:0 --token-file token
    assert_refused 1 4096 --listen localhost:0 --token-file /dev/zero
    assert_refused 1 'in use' --listen unix:token
    [[ -s token ]]
}

@test "a Unix socket is taken over from a killed watcher, and removed at the end" {
    local server
    start_watcher --name "none$BASHPID" --listen unix:http.sock
    server=$(helpers_named alloctrace-http)
    kill -KILL "$WATCHER"
    wait_until has_ended "$server"
    start_watcher --name "none$BASHPID" --listen unix:http.sock
    ADDRESS=localhost
    assert_equal "$(get /targets --unix-socket http.sock)" '[]'
    stop_watcher
    [[ ! -e http.sock ]]
}

# Holds 600 connections that never finish a request, and then makes one that must be answered.
CROWD='
import socket, sys
address = ("127.0.0.1", int(sys.argv[1]))
idle = [socket.create_connection(address) for _ in range(600)]
idle[-1].sendall(b"GET /metr")
with socket.create_connection(address) as client:
    client.sendall(b"GET /targets HTTP/1.0\r\n\r\n")
    print(client.makefile().readline().strip())
assert idle[0].recv(1) == b""'

@test "requests are bounded in size and number" {
    serve_one_step
    assert_equal "$(status_of /absent)" 404
    assert_equal "$(status_of '/metrics?pid=x')" 400
    assert_equal "$(status_of /metrics -X DELETE)" 405
    assert_equal "$(status_of /metrics -d body)" 413
    assert_matches "$(status_of /metrics -H "Padding: $(printf '%09000d' 0)" || true)" '^(400|000)'
    assert_equal "$(timeout "$PATIENCE" python3 -c "$CROWD" "${ADDRESS#*:}")" 'HTTP/1.0 200 OK'
    assert_equal "$(get '/metrics?n=[1-40]' --parallel --parallel-immediate --no-progress-meter |
        grep -c '^alloctrace_heap_live_bytes{')" 40
}

# Sends a byte of a header now and then, until it is cut off.
TRICKLE='
import socket, sys, time
client = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
try:
    client.sendall(b"GET /metrics HTTP/1.0\r\nSlow: ")
    while True:
        client.sendall(b"x")
        time.sleep(0.1)
except OSError:
    print("cut off")'

@test "a request that trickles in is cut off, and a server that dies is replaced" {
    serve_one_step
    assert_equal "$(timeout "$PATIENCE" python3 -c "$TRICKLE" "${ADDRESS#*:}")" 'cut off'
    kill -KILL "$(helpers_named alloctrace-http)"
    wait_until metric_is heap_live_bytes "$TARGET" 100000
}
