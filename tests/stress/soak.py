"""Usage: soak.py ALLOCTRACE TARGETS ATTACHES SEED [TARGET-NAME...]

Attaches again and again to real runtimes and awkward programs, with a random mode, moment and
ending each round. One round in ten ends with SIGKILL to the recorder, the holder or both, and one
in twenty stops them for a while. Every target checks its own work. It works in the current folder.
"""

import collections
import concurrent.futures
import ctypes
import os
import random
import select
import signal
import subprocess
import sys
import time

import soak_targets

PR_SET_CHILD_SUBREAPER = 36
PATIENCE = 120
ROUNDS_BETWEEN_CODE_CHECKS = 100
MODES = [[], [], ["--fast"], ["--fast", "--min-lifetime", "1s"], ["--sample", "4K"],
         ["--sample", "auto"]]
VICTIMS = [["recorder"], ["holder"], ["recorder", "holder"], ["holder", "recorder"]]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.001)


def read(path):
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def state_of(pid):
    return read(f"/proc/{pid}/stat").rpartition(") ")[2][:1]


def footprint(pid):
    """What a recording must leave as it found it: the code of files, and nothing of ours."""
    code, ours = {}, []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in read(f"/proc/{pid}/maps").splitlines():
            span, permissions, *_, path = line.split(maxsplit=5)
            start, end = (int(bound, 16) for bound in span.split("-"))
            if "alloctrace" in path and "memfd:" in path:
                ours.append(line)
            elif permissions == "r-xp" and (path.startswith("/") or path == "[vdso]"):
                code[span, path] = hash(os.pread(memory.fileno(), end - start, start))
    for name in os.listdir(f"/proc/{pid}/fd"):
        try:
            if "memfd:alloctrace" in os.readlink(f"/proc/{pid}/fd/{name}"):
                ours.append(f"descriptor {name}")
        except FileNotFoundError:
            pass
    return code, ours


class Recording:
    def __init__(self, alloctrace, target, options):
        self.process = subprocess.Popen(
            [alloctrace, "--force", "-o", f"{target.name}.db", "-p", str(target.pid), *options],
            stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True)
        self.log = b""
        self.holder = None

    def wait_for_attach(self, most_seconds):
        deadline = time.monotonic() + most_seconds
        while b"alloctrace: recording" not in self.log:
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self.process.stderr], [], [], left)[0]:
                return False
            text = os.read(self.process.stderr.fileno(), 4096)
            assert text, f"the recorder ended: {self.log.decode()}"
            self.log += text
        return True

    def send(self, victims, number):
        """The recorder is stopped meanwhile, so that it neither forks nor reaps its holder."""
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: state_of(pid) in "TZ", "the recorder stopped")
        children = read(f"/proc/{pid}/task/{pid}/children").split()
        self.holder = int(children[0]) if children else self.holder
        for victim in victims:
            if victim == "recorder" or children:
                os.kill(pid if victim == "recorder" else self.holder, number)
        if number != signal.SIGSTOP or "recorder" not in victims:
            os.kill(pid, signal.SIGCONT)

    def finish(self):
        self.log += self.process.communicate(timeout=PATIENCE)[1]
        if self.holder:
            wait_until(lambda: state_of(self.holder) in "Z", "the holder ended")
            try:
                os.waitpid(self.holder, os.WNOHANG)
            except ChildProcessError:
                pass
        return self.process.returncode


def end_recording(recording, target, ending, chance):
    """Returns whether the recorder must end well."""
    victims = chance.choice(VICTIMS)
    if ending == "killed":
        victims = ["recorder"] if target.minds_eintr else victims
        if chance.random() < 0.2:
            recording.send(victims, signal.SIGSTOP)
            time.sleep(chance.random() * 0.02)
        recording.send(victims, signal.SIGKILL)
    elif ending == "stopped":
        recording.send(victims, signal.SIGSTOP)
        time.sleep(chance.random() * 0.3)
        recording.send(victims, signal.SIGCONT)
    recording.send(["recorder"], chance.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
    return ending == "signalled"


def check_footprint(alloctrace, target, before):
    """A plain recording clears what killed ones left. A thread inside it makes that wait a turn."""
    for _ in range(20):
        subprocess.run([alloctrace, "-q", "--force", "-o", f"{target.name}.db", "-d", "1ms", "-p",
                        str(target.pid)], check=True, timeout=PATIENCE)
        code, ours = footprint(target.pid)
        if not ours:
            break
    assert not ours, f"left behind: {ours}"
    changed = [place for place in before if code.get(place, before[place]) != before[place]]
    assert not changed, f"code has changed: {changed}"


def soak(alloctrace, target, rounds, seed):
    chance = random.Random(f"{seed} {target.name}")
    counts = collections.Counter()
    attach_seconds = 0.1
    with target:
        before, _ = footprint(target.pid)
        for number in range(1, rounds + 1):
            options = chance.choice(MODES) + chance.choice(target.extra_options)
            ending = "killed" if number % 10 == 0 else "stopped" if number % 20 == 5 else "signalled"
            if ending == "killed" and target.asks_about_sigtrap:
                options = chance.choice([mode for mode in MODES if mode])
            is_early = chance.random() < (0.4 if ending == "killed" else 0.1)
            try:
                started = time.monotonic()
                recording = Recording(alloctrace, target, options)
                attached = recording.wait_for_attach(
                    chance.random() * attach_seconds if is_early else PATIENCE)
                assert attached or is_early, "it did not attach"
                if attached:
                    attach_seconds = time.monotonic() - started
                target.begin_step()
                time.sleep(chance.random() * 0.01 if attached else 0)
                must_end_well = end_recording(recording, target, ending, chance) and attached
                status = recording.finish()
                assert status == 0 or not must_end_well, f"status {status}: {recording.log.decode()}"
                target.end_step()
                target.begin_step()
                target.end_step()
                if number % ROUNDS_BETWEEN_CODE_CHECKS == 0 or number == rounds:
                    check_footprint(alloctrace, target, before)
            except Exception as failure:
                raise AssertionError(f"{target.name}, round {number} of seed {seed}, {options}, "
                                     f"{ending}, early {is_early}: {failure!r}") from failure
            counts.update(["attaches", ending] + ["cut short"] * (not attached))
    print(f"{target.name}: {dict(counts)}", flush=True)
    return counts


def main(alloctrace, folder, attaches, seed, *names):
    # The holder of a killed recorder then stays a child of ours, whose number is not reused.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A shell's background job ignores SIGINT, and so would a recorder that has only just started.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Under nohup a recorder would rightly ignore the SIGHUP that ends some rounds.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    targets = [target for target in soak_targets.all_targets(folder)
               if not names or target.name in names]
    shares = sum(target.share for target in targets)
    total, failures = collections.Counter(), []
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count() + 1) as pool:
        # Whole tens of rounds, so that a tenth are kills.
        soaks = [pool.submit(soak, alloctrace, target,
                             -(-int(attaches) * target.share // (shares * 10)) * 10, seed)
                 for target in targets]
        for each in soaks:
            try:
                total += each.result()
            except AssertionError as failure:
                failures.append(failure)
                print(f"FAILED {failure}", flush=True)
    print(f"in all: {dict(total)}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
