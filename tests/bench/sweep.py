"""The background sweep, `pmcctl show` and the cost to other work, beside perf stat."""

import contextlib
import random
import statistics
import time
from pathlib import Path

from bench import peers
from bench.scrape import scraper
from bench.tools import SOFTWARE, command_times, cpu_per_second, daemon, node_exporter, running
from harness import PMCCTL, run
from known import KNOWN, tracepoints

PERF_PERIOD_MS, SECONDS = 1067, 16
SEEDS = range(6)
DEFAULT = ("cpu-clock,context-switches,cpu-migrations,page-faults,"
           "cycles,instructions,branches,branch-misses")


def perf_stat(events, interval):
    return running(*peers.command("perf"), "stat", "-a", "--per-socket", "-x", ",", "-I", interval,
                   "-e", events)


def draw_events(seed):
    """Software events and tracepoints of any kind, alone or in groups."""
    chance = random.Random(seed)
    tracepoints = sorted(f"{path.parent.parent.name}:{path.parent.name}"
                         for path in Path("/sys/kernel/tracing/events").glob("*/*/id"))
    # The tracer's own events are no tracepoints.
    names = SOFTWARE + [name for name in tracepoints if not name.startswith("ftrace:")]
    count, size = round(4 * 60 ** chance.random()), chance.choice([1, 1, 2, 4, 8])
    chosen = chance.sample(names, count)
    groups = [",".join(chosen[first:first + size]) for first in range(0, count, size)]
    if size == 1:
        return f"{count} events", ",".join(groups)
    return f"{count} events in {len(groups)} groups", ",".join(f"{{{group}}}" for group in groups)


def ticks(scratch, what, events):
    """perf's period is a little longer, so that the two seldom wake the CPUs for each other."""
    with perf_stat(events, PERF_PERIOD_MS) as peer, daemon(scratch, "-e", events) as ours:
        time.sleep(3)
        mine, theirs = cpu_per_second(ours, [peer], SECONDS)
        assert peer.poll() is None
    return f"CPU per tick, {what}", mine, theirs * PERF_PERIOD_MS / 1e3, "µs", "perf stat -I", 2


def switch_time(*steps):
    return float(run("taskset", "-c", 0, KNOWN, *steps, "bounce", 40000).stdout)


def slowdown(scratch):
    @contextlib.contextmanager
    def exporter():
        with node_exporter() as peer:
            scraper(peer.port)()
            yield

    watchers = [contextlib.nullcontext, lambda: daemon(scratch), lambda: perf_stat(DEFAULT, 1000),
                exporter]

    def under(watcher):
        with watcher():
            time.sleep(0.15)
            return switch_time()

    rounds = [[under(watcher) for watcher in watchers] for _ in range(25)]
    alone, ours, perf, node = map(statistics.median, zip(*rounds))
    return [("A context switch, with nothing counting", alone, None, "ns", None, None),
            ("A context switch, default configuration", ours, perf, "ns", "perf stat -I", 1),
            ("A context switch, default configuration", ours, node, "ns", "node_exporter", 1)]


def measure(scratch):
    few = SOFTWARE + tracepoints(43)
    groups = ",".join("{" + ",".join(few[first:first + 4]) + "}" for first in range(0, 48, 4))
    rows = [*slowdown(scratch)]
    with daemon(scratch) as ours:
        times = command_times([PMCCTL, "--socket", ours.socket, "show"],
                              [*peers.command("perf"), "stat", "-a", "--per-socket", "-e", DEFAULT,
                               "true"],
                              runs=200)
        rows.append(("pmcctl show", *times, "ms", "perf stat -a true", 8))
    sets = [("48 events in 12 groups", groups),
            ("205 events", ",".join(SOFTWARE + tracepoints(200))), *map(draw_events, SEEDS)]
    return rows + [ticks(scratch, *events) for events in sets]
