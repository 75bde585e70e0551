#!/usr/bin/env bats
# Real servers and interpreters from Debian, under load.

load recording

PATH=$PATH:/usr/sbin

redis() {
    redis-cli -s redis.sock "$@" | tr -d '\r'
}

redis_info() {
    redis info | sed -n "s/^$1://p"
}

redis_info_is() {
    [[ $(redis_info "$1" 2>/dev/null) == "$2" ]]
}

@test "redis under load and through a BGSAVE: live bytes are its own used_memory growth" {
    local before grown
    spawn "$TARGETS/traceable" redis-server --port 0 --unixsocket redis.sock --save '' >redis.log
    TARGET=$PID
    wait_until redis_info_is loading 0
    # The first use of a command allocates its statistics.
    redis-benchmark -s redis.sock -q -t set -n 100 -c 4 >/dev/null
    remember_target
    attach "$TARGET"
    before=$(redis_info used_memory)

    spawn redis-benchmark -s redis.sock -q -t set -n "$(rounds 4000 100000)" -r 100000000 -d 1000 \
        -c 4 >benchmark.log
    redis bgsave
    await "$PID"
    wait_until redis_info_is rdb_bgsave_in_progress 0
    assert_equal "$(redis_info rdb_last_bgsave_status)" ok
    grown=$(($(redis_info used_memory) - before))
    detach

    assert_near "$(query "SELECT live_bytes FROM totals WHERE kind = 'heap'")" "$grown" 10
    assert_query "SELECT DISTINCT cut FROM sites JOIN stacks s ON s.id = stack_id
                  WHERE kind = 'heap' AND live_bytes > $grown / 2" ''
    assert_sound
    assert_equal "$(code_of "$TARGET")" "$CODE_BEFORE"
    redis-check-rdb dump.rdb
    redis shutdown nosave
    await "$TARGET"
}

write_nginx_configuration() {
    local kind
    {
        echo "daemon off; worker_processes 2; pid nginx.pid; user $(id -un) $(id -gn); events {}"
        echo 'http { access_log off;'
        for kind in client_body proxy fastcgi uwsgi scgi; do
            echo "${kind}_temp_path temporary;"
        done
        echo "server { listen unix:$PWD/nginx.sock; return 200 '$1'; } }"
    } >nginx.conf
}

# Makes requests, and logs each answer, until the file `enough` exists. Any failure ends it.
HTTP_CLIENT='
import os, socket
while not os.path.exists("enough"):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect("nginx.sock")
        server.sendall(b"GET / HTTP/1.0\r\n\r\n")
        answer = server.makefile().read()
    assert answer.startswith("HTTP/1.1 200"), answer
    print(answer.split()[-1])'

answered_often() {
    (($(grep -c "$1" client.log) >= 200)) || has_ended "$PID"
}

@test "nginx with workers and a reload, under --follow, fails no request" {
    write_nginx_configuration first
    spawn "$TARGETS/traceable" nginx -p "$PWD" -c nginx.conf -e nginx.log
    TARGET=$PID
    wait_until eval "((\$(pgrep -cP $TARGET) == 2))"
    need_to_attach_to_any_process
    attach "$TARGET" --follow

    spawn /usr/bin/python3 -uc "$HTTP_CLIENT" >client.log 2>&1
    wait_until answered_often first
    write_nginx_configuration second
    kill -HUP "$TARGET"
    wait_until answered_often second
    detach
    : >client.log
    wait_until answered_often second
    touch enough
    await "$PID"

    assert_query 'SELECT count(*) FROM processes WHERE parent_id IS NOT NULL' 4
    assert_query "SELECT sum(count) > 400 FROM totals WHERE kind = 'heap' AND process_id > 1" 1
    assert_sound
    kill -QUIT "$TARGET"
    await "$TARGET"
    assert_lacks "$(<nginx.log)" "exited on signal"
}

@test "node, attached and detached mid-run" {
    start_target node -e '
        const kept = [];
        setInterval(() => require("crypto").randomBytes(100, () => {}), 5).unref();
        process.stdin.on("data", order => {
            if (order[0] != "s".charCodeAt())
                process.exit(kept.every(buffer => buffer[123455] == 7) ? 0 : 1);
            for (let i = 0; i < 20; i++)
                kept.push(Buffer.alloc(123456, 7));
            require("child_process").exec("true", () => console.log("waiting"));
        });
        console.log("waiting");'
    trace_one_step
    trace_one_step
    assert_query "SELECT count(*), count(free_ns) FROM blocks WHERE kind = 'heap' AND size = 123456" \
        '20|0'
    assert_sound
    finish_target
}

@test "python3, attached and detached mid-run" {
    start_target /usr/bin/python3 -uc '
import json, os, subprocess, threading, time
def spin():
    while True:
        assert json.loads(json.dumps(list(range(500)))) == list(range(500))
        time.sleep(0.002)
thread = threading.Thread(target=spin, daemon=True)
thread.start()
kept = []
while print("waiting") or os.read(0, 1) == b"s":
    kept += [bytearray(123455) for _ in range(20)]
    subprocess.run("true", check=True)
assert thread.is_alive()'
    trace_one_step
    trace_one_step
    assert_query "SELECT count(*), count(free_ns) FROM blocks WHERE kind = 'heap' AND size = 123456" \
        '20|0'
    assert_stacks "kind = 'heap' AND size = 123456" 'PyEval_EvalCode .*_start$'
    assert_sound
    finish_target
}
