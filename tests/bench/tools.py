"""What the parts of the benchmark share.

A part has measure(scratch), which returns rows (what, ours, theirs, unit, peer, target). The
target is the least that theirs / ours should be, or None. A row without a peer has no `theirs`.
"""

import contextlib
import itertools
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from bench import peers
from harness import PMCCTL, Daemon, free_port

SOFTWARE = ["page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults"]
numbers = itertools.count()


@contextlib.contextmanager
def daemon(scratch, *flags, **options):
    directory = scratch / f"daemon{next(numbers)}"
    directory.mkdir()
    started = Daemon(directory, *flags, **options)
    try:
        yield started
    finally:
        started.stop()


@contextlib.contextmanager
def running(*command, **options):
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def node_exporter(tracepoints=()):
    """With its perf collector only. It may not be listening yet."""
    port = free_port()
    # It looks for tracefs in its old place only.
    mount = ("d=/sys/kernel/debug; mount -t tmpfs none $d; "
             "mkdir $d/tracing; mount -t tracefs none $d/tracing")
    prefix = ("unshare", "-m", "sh", "-ec", f'{mount}; exec "$@"', "-") if tracepoints else ()
    with running(*prefix, *peers.command("prometheus-node-exporter"),
                 f"--web.listen-address=127.0.0.1:{port}", "--web.disable-exporter-metrics",
                 "--collector.disable-defaults", "--collector.perf",
                 *(f"--collector.perf.tracepoint={name}" for name in tracepoints)) as process:
        process.port = port
        yield process


def children(process):
    return [pid for path in Path(f"/proc/{process.pid}/task").glob("*/children")
            for pid in path.read_text().split()]


def cpu_time(process):
    """Microseconds, over all its threads and those of its children."""
    return sum(int(path.read_text().split()[0]) for pid in (process.pid, *children(process))
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e3


def cpu_per_second(ours, others, seconds, wait=time.sleep):
    """Microseconds for each, the daemon first.

    Its figure includes the timers that take notes, which no statistic of the kernel's has. Asking
    for their time also makes it take in the notes that wait.
    """
    def cost():
        return ours.call("Status")["cost"]

    first, processes = cost(), (ours, *others)
    before = [cpu_time(process) for process in processes]
    wait(seconds)
    noting = cost()["noting_seconds"] - first["noting_seconds"] if first["noted_sweeps"] else 0
    used = [cpu_time(process) - start for process, start in zip(processes, before)]
    used[0] += noting * 1e6
    return [microseconds / seconds for microseconds in used]


def memory(process):
    """Resident MB, with the private pages of its children and without the BPF maps."""
    def field(pid, pattern):
        mappings = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())
        return sum(int(size) for mapping in mappings if "anon_inode:bpf-map" not in mapping
                   for size in re.findall(rf"^{pattern}:\s+(\d+)", mapping, re.M))

    return (field(process.pid, "Rss") + sum(field(child, r"Private_(?:Clean|Dirty)")
                                            for child in children(process))) * 1024 / 1e6


def wall_time(action):
    """Milliseconds."""
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def command_times(*commands, runs=40):
    """The median milliseconds of each, run in turns with their output thrown away."""
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]

    def run_once(command):
        words = [str(word) for word in command]
        status = os.waitpid(os.posix_spawnp(words[0], words, os.environ, file_actions=quiet), 0)[1]
        assert os.waitstatus_to_exitcode(status) in (0, 1), words

    rounds = [[wall_time(lambda: run_once(command)) for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds)]


def verb_times(pmcmond, where, *verbs, runs=5):
    """A row for each of pmcctl's command lines. They run in the daemon's folder."""
    with contextlib.chdir(pmcmond.socket.parent):
        times = command_times(*([PMCCTL, "--socket", pmcmond.socket, *verb.split()]
                                for verb in verbs), runs=runs)
    return [(f"`pmcctl {verb}`, {where}", taken, None, "ms", None, None)
            for verb, taken in zip(verbs, times)]


def cpu_per_action(pairs, runs, pause):
    """For each (process, action): its mean CPU microseconds, with all taking turns."""
    for _, action in pairs:
        action()
    before = [cpu_time(process) for process, _ in pairs]
    for _ in range(runs):
        for _, action in pairs:
            time.sleep(pause / len(pairs))
            action()
    time.sleep(0.05)
    return [(cpu_time(process) - start) / runs for (process, _), start in zip(pairs, before)]
