"""What users pay: no configuration, the store and 200 services, beside node_exporter and atop.

The tools' ticks and scrapes are staggered, so that none finds the CPUs woken by another.
"""

import contextlib
import os
import sqlite3
import time
from functools import partial

from bench import bpf, peers
from bench.scrape import scraper
from bench.store import CGROUPS, busy_services
from bench.tools import cpu_per_second, daemon, memory, running, verb_times
from harness import free_port
from known import cgroup_mount, remove_cgroups

SCRAPE_INTERVAL = 15
# The history in memory is full after 15 minutes.
WARM_UP = int(os.environ.get("WARM_UP", 15 * 60))
# A block of ticks is rewritten whole about every five minutes, so a shorter span may miss that.
SCRAPES = int(os.environ.get("SCRAPES", 20))
HOOKS = ("on_switch", "on_migrate")
VERBS = ("show", "cgroups", "delays", "why --since 5s", "delays --since 15min",
         "history --since 15min", "history --since 15min --cgroup s1", "incidents",
         "summary s1 --since 15min", "diff 10min..6min 5min..1min", "report -o report.html")
PEER = "node_exporter, default collectors"


@contextlib.contextmanager
def node_exporter():
    port = free_port()
    with running(*peers.command("prometheus-node-exporter"),
                 f"--web.listen-address=127.0.0.1:{port}") as process:
        process.port = port
        yield process


def scrape_for(seconds, scrapers):
    """Each once in every interval, evenly apart."""
    start, step = time.monotonic(), SCRAPE_INTERVAL / len(scrapers)
    for turn in range(round(seconds / step)):
        time.sleep(max(0, start + turn * step - time.monotonic()))
        scrapers[turn % len(scrapers)]()
    time.sleep(max(0, start + seconds - time.monotonic()))


def stored_bytes(store):
    """Of a tick and of a minute, without the room that the database leaves free in its pages."""
    database = sqlite3.connect(f"file:{store}/store.db?mode=ro", uri=True)
    with contextlib.closing(database):
        ticks, minutes = (rate for rate, in database.execute(
            "SELECT sum(size) * 1e6 / (max(end_usec) - min(start_usec)) FROM parts"
            " GROUP BY resolution ORDER BY resolution"))
    return [("A tick in the store", ticks, None, "bytes", None, None),
            ("A minute in the store", 60 * minutes, None, "bytes", None, None)]


def compare(scratch):
    with contextlib.ExitStack() as stack:
        exporter = stack.enter_context(node_exporter())
        ours = stack.enter_context(daemon(scratch, "--store", scratch / "store"))
        time.sleep(0.5)
        atop = stack.enter_context(running(*peers.command("atop"), "-w", scratch / "atop", 1))
        scrapers = [scraper(process.port, Accept_Encoding="gzip") for process in (ours, exporter)]
        scrape_for(WARM_UP, scrapers)
        assert ours.metrics()["pmcmon_cgroups"] >= CGROUPS

        seconds = SCRAPES * SCRAPE_INTERVAL
        with bpf.timed_programs():
            mine, theirs, atops = cpu_per_second(ours, [exporter, atop], seconds,
                                                 partial(scrape_for, scrapers=scrapers))
        programs = bpf.run_times(ours)
        hook = sum(programs.pop(name) for name in HOOKS) / seconds
        mine += sum(programs.values()) / seconds
        maps = bpf.memory(ours)
        return [("CPU with everything on", mine, theirs, "µs/s", PEER, 4),
                ("CPU with everything on", mine, atops, "µs/s", "atop, each second", 30),
                ("The hook on context switches, apart from that", hook, None, "µs/s", None, None),
                ("Memory with everything on", memory(ours) + maps, memory(exporter), "MB", PEER, 2),
                ("BPF maps and programs, which are part of that", maps, None, "MB", None, None),
                *stored_bytes(scratch / "store"),
                *verb_times(ours, f"{CGROUPS} services", *VERBS)]


def measure(scratch):
    top = cgroup_mount() / f"{scratch.name}.slice"
    try:
        with busy_services(top):
            return compare(scratch)
    finally:
        remove_cgroups(top)
