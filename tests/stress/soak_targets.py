"""The processes that soak.py attaches to. A step makes one do work whose result is checked."""

import glob
import os
import select
import shutil
import socket
import subprocess
import tempfile
import time

PATIENCE = 120
NOBODY = 65534

PYTHON = """
import json, os, subprocess, threading, time
def spin():
    while True:
        assert json.loads(json.dumps(list(range(50)))) == list(range(50))
        time.sleep(0.002)
thread = threading.Thread(target=spin, daemon=True)
thread.start()
while print("waiting", flush=True) or os.read(0, 1) == b"s":
    assert sum(len(bytearray(size)) for size in range(500, 600)) == 54950 and thread.is_alive()
    subprocess.run("true", check=True)
"""

NODE = """
const zlib = require("zlib"), crypto = require("crypto");
setInterval(() => crypto.randomBytes(100, () => {}), 5).unref();
process.stdin.on("data", order => {
    if (order[0] != "s".charCodeAt())
        process.exit(0);
    const text = crypto.randomBytes(5000);
    zlib.gzip(text, (error, packed) => {
        if (error || !zlib.gunzipSync(packed).equals(text))
            process.exit(99);
        console.log("waiting");
    });
});
console.log("waiting");
"""

JAVA = """
import java.util.*;
import java.util.zip.*;
class Soak {
    static void work() {
        try {
            byte[] text = new byte[5000], packed = new byte[6000], back = new byte[5000];
            new Random().nextBytes(text);
            Deflater deflater = new Deflater();
            deflater.setInput(text);
            deflater.finish();
            Inflater inflater = new Inflater();
            inflater.setInput(packed, 0, deflater.deflate(packed));
            inflater.inflate(back);
            deflater.end();
            inflater.end();
            if (!Arrays.equals(text, back))
                System.exit(99);
        } catch (DataFormatException failure) {
            System.exit(99);
        }
    }
    public static void main(String[] arguments) throws Exception {
        new Timer(true).schedule(new TimerTask() { public void run() { work(); } }, 0, 5);
        for (int step = 0; ; step++) {
            System.out.println("waiting");
            if (System.in.read() != 's')
                return;
            Thread thread = new Thread(Soak::work);
            thread.start();
            thread.join();
            if (step % 50 == 0)
                System.gc();
        }
    }
}
"""


def read_line(stream):
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], PATIENCE)[0], "the target hangs"
        byte = os.read(stream.fileno(), 1)
        assert byte, f"the target has died: {line!r}"
        line += byte
    return line.strip().decode()


def retry(action):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return action()
        except (OSError, subprocess.CalledProcessError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


class Program:
    """One that says "waiting", and reads 's' for a step or 'e' for its end."""

    # It checks its own handler and masks, in which breakpoints that outlive a holder can show.
    asks_about_sigtrap = False
    # It fails at any EINTR, which Linux gives a wait if the holder dies just as that is interrupted.
    minds_eintr = False

    def __init__(self, name, share, command, extra_options=()):
        self.name, self.share, self.command = name, share, command
        self.extra_options = [[], [], ["--follow"], *extra_options]

    def start(self):
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, bufsize=0)
        self.pid = self.process.pid
        self.end_step()

    def begin_step(self):
        self.process.stdin.write(b"s")

    def end_step(self):
        line = read_line(self.process.stdout)
        assert line == "waiting", line

    def stop(self):
        self.process.stdin.write(b"e")

    def __enter__(self):
        self.start()

    def __exit__(self, failure, *_):
        if failure:
            print(f"{self.name} had the status {self.process.poll()}", flush=True)
            self.process.kill()
            return
        self.stop()
        assert self.process.wait(PATIENCE) == 0, f"{self.name} ended with {self.process.returncode}"


class Redis(Program):
    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        self.pid = self.process.pid
        self.client = socket.socket(socket.AF_UNIX)
        retry(lambda: self.client.connect("redis.sock"))
        self.steps = 0

    def begin_step(self):
        self.steps += 1
        self.client.sendall(b"".join(b"RPUSH list %0200d\r\n" % i for i in range(20)) +
                            b"DEL list\r\nINCR steps\r\n" + b"BGSAVE\r\n" * (self.steps % 20 == 0))

    def end_step(self):
        for expected in [*range(1, 21), 1, self.steps]:
            assert read_line(self.client) == f":{expected}"
        if self.steps % 20 == 0:
            answer = read_line(self.client)
            assert "Background sav" in answer, answer

    def stop(self):
        self.client.sendall(b"INFO persistence\r\n")
        assert b"rdb_last_bgsave_status:ok" in self.client.recv(65536)
        self.client.sendall(b"SHUTDOWN NOSAVE\r\n")


class Postgres(Program):
    """Attaches to one backend. If any process of a cluster crashes, that connection ends too."""

    def run(self, program, *arguments, **options):
        user = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
        path = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{program}"))[-1]
        return subprocess.Popen([path, *arguments], cwd=self.folder, **user, **options)

    def start(self):
        self.folder = tempfile.mkdtemp(prefix="alloctrace-soak.")
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        assert self.run("initdb", "--no-sync", "-U", "soak", "data", **quiet).wait() == 0
        self.process = self.run("postgres", "-D", "data", "-h", "", "-k", self.folder, "-F", **quiet)
        while self.run("pg_isready", "-h", self.folder, **quiet).wait() != 0:
            assert self.process.poll() is None
            time.sleep(0.1)
        self.client = self.run("psql", "-XAtq", "-h", self.folder, "-U", "soak", "postgres",
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.client.stdin.write(b"SELECT pg_backend_pid();\n")
        self.pid = int(read_line(self.client.stdout))

    def begin_step(self):
        self.client.stdin.write(b"SELECT count(DISTINCT md5(n::text)), sum(n) "
                                b"FROM generate_series(1, 300) n;\n")

    def end_step(self):
        assert read_line(self.client.stdout) == "300|45150"

    def stop(self):
        self.client.stdin.close()
        assert self.client.wait(PATIENCE) == 0
        self.process.terminate()

    def __exit__(self, *failure):
        try:
            super().__exit__(*failure)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)


def all_targets(folder):
    def awkward(share, *command):
        program = Program("-".join(command), share, [f"{folder}/{command[0]}", *command[1:]])
        program.asks_about_sigtrap = command[0] == "signals"
        program.minds_eintr = command[0] == "sleepers"
        return program

    with open("Soak.java", "w") as source:
        source.write(JAVA)
    return [
        Program("java", 4, ["java", "-Xmx128m", "Soak.java"]),
        Program("node", 4, ["node", "-e", NODE]),
        Program("python3", 8, ["/usr/bin/python3", "-c", PYTHON], [["--python"]]),
        Redis("redis", 10, ["redis-server", "--port", "0", "--unixsocket", "redis.sock"]),
        Postgres("postgres", 8, None),
        awkward(8, "busy", "1", "children", "turnover"),
        awkward(3, "handlers", "deep_handlers"),
        awkward(3, "per_cpu"),
        awkward(13, "sleepers"),
        awkward(9, "registers"),
        awkward(8, "signals", "own_traps"),
        awkward(8, "signals", "ignored_trap"),
        awkward(8, "signals", "all_blocked"),
        awkward(2, "survivor", "blocked"),
        awkward(2, "survivor", "spawns"),
        awkward(2, "survivor", "in_handler"),
    ]
