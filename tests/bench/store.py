"""The store, beside Prometheus, VictoriaMetrics and atop, on 200 cgroups of which 50 are busy.

CPU is measured on a real workload. The same cgroups' means and spreads then make a longer stream,
which each database is given whole. For the queries Prometheus gets only the series that they need,
and of the top ten's only the busy ones, which is to its advantage.
"""

import contextlib
import json
import random
import shutil
import statistics
import sys
import tempfile
import time
import urllib.parse
import urllib.request

from bench import peers
from bench.tools import cpu_per_second, daemon, running, verb_times, wall_time
from harness import free_port, run, wait_for
from known import cgroup_mount, remove_cgroups
from stored import DAY, EVENTS, record, span, totals

CGROUPS, BUSY, HOUR = 200, 50, 3600
WORKER = """
import mmap, os, random, sys, time
open(sys.argv[1] + "/cgroup.procs", "w").write("0")
pause = random.uniform(0.03, 0.2)
while True:
    time.sleep(random.expovariate(1 / pause))
    mmap.mmap(-1, 1 << 20).write(bytes(4096 * random.randrange(1, 20)))
"""
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(port, path, data=None, **parameters):
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}?{urllib.parse.urlencode(parameters)}",
                         data) as reply:
            return reply.read() or b" "
    except OSError:
        return None


@contextlib.contextmanager
def prometheus(folder, target=None):
    folder.mkdir(exist_ok=True)
    jobs = [{"job_name": "pmcmon", "scrape_interval": "1s",
             "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}] if target else []
    (folder / "config").write_text(json.dumps({"scrape_configs": jobs}))
    port = free_port()
    with running("prometheus", "--config.file=config", "--storage.tsdb.path=data",
                 f"--web.listen-address=127.0.0.1:{port}", cwd=folder) as process:
        wait_for(lambda: fetch(port, "/-/ready"), timeout=60)
        process.port = port
        yield process


def watch(scratch, top, *flags):
    events = ",".join(EVENTS)
    return daemon(scratch, "-e", events, *flags,
                  config=f"[cgroups]\nmatch = {top.name}/*\nevent = {events}\n")


@contextlib.contextmanager
def busy_services(top):
    """The cgroups stay when the work ends."""
    for number in range(CGROUPS):
        (top / f"s{number}.service").mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        for number in random.Random(1).sample(range(CGROUPS), BUSY):
            stack.enter_context(running(sys.executable, "-S", "-c", WORKER,
                                        top / f"s{number}.service"))
        yield


def measure_cpu(scratch, top):
    """Returns rows, and the input of `stream`. Prometheus scrapes a second daemon."""
    with busy_services(top), contextlib.ExitStack() as stack:
        ours = stack.enter_context(watch(scratch, top, "--store", scratch / "real"))
        scraped = stack.enter_context(watch(scratch, top, "--interval", "off"))
        server = stack.enter_context(prometheus(scratch / "scraping", scraped.port))
        atop = stack.enter_context(running(*peers.command("atop"), "-w", scratch / "atop", 1))
        wait_for(lambda: b'"1"' in fetch(server.port, "/api/v1/query", query="up"), step=0.5)
        seconds = 32
        mine, theirs, atops = cpu_per_second(ours, [server, atop], seconds)
        reply = ours.call("History", by="cgroup", names=EVENTS, since_usec=seconds * 10**6)
    lines = {}
    for series in reply["series"]:
        points = [point * (1e9 if series["unit"] else 1) for point in series["points"]]
        if series["cgroup"].startswith("/"):
            lines.setdefault(series["cgroup"], []).extend(
                (statistics.mean(points), statistics.stdev(points)))
    return ([("The daemon's CPU with the store", mine, theirs, "µs/s", "Prometheus", 4),
             ("The daemon's CPU with the store", mine, atops, "µs/s", "atop", 30)],
            [" ".join(map(str, [path, *numbers])) + "\n" for path, numbers in lines.items()])


def columns(lines, start, ticks, events=EVENTS):
    """Each series' name, cgroup and totals, with time to the microsecond as in the store."""
    found = list(zip(*totals("".join(lines), start, ticks)))
    for event in events:
        for position, line in enumerate(lines):
            values = found[EVENTS.index(event) * len(lines) + position]
            yield (event.replace("-", "_"), line.split()[0],
                   [value // 1000 / 1e6 for value in values] if event == "cpu-clock" else values)


def backfill(folder, start, series):
    folder.mkdir()
    with open(folder / "input", "w") as text:
        for name, path, values in series:
            head = f'{name}{{cgroup="{path}"}}'
            text.writelines([f"{head} {value} {second}\n"
                             for second, value in enumerate(values, start + 1)])
        text.write("# EOF\n")
    run("promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=54h",
        folder / "input", folder / "data", timeout=600)
    (folder / "input").unlink()


def size(folder, pattern):
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file())


def victoria_size(folder, start, series):
    port = free_port()
    with running("victoria-metrics", f"-storageDataPath={folder}",
                 f"-httpListenAddr=127.0.0.1:{port}"):
        wait_for(lambda: fetch(port, "/health"), timeout=60)
        times = [(start + 1 + tick) * 1000 for tick in range(len(series[0][2]))]
        assert fetch(port, "/api/v1/import", "".join(
            json.dumps({"metric": {"__name__": name, "cgroup": path}, "values": values,
                        "timestamps": times}) + "\n" for name, path, values in series).encode())
        fetch(port, "/internal/force_flush")
        time.sleep(1)
        fetch(port, "/internal/force_merge")
        wait_for(lambda: len(list(folder.glob("data/*/*/*/values.bin"))) == 1)
        kept = fetch(port, "/api/v1/export", start=start, **{"match[]": '{cgroup!=""}'})
        assert sum(len(json.loads(line)["values"])
                   for line in kept.splitlines()) == len(series) * len(times)
    return size(folder, "data/*/*/*/*.bin"), size(folder, "indexdb/**/*")


def measure_size(scratch, lines, start):
    record(scratch / "hour", "".join(lines), start, HOUR)
    series = list(columns(lines, start, HOUR))
    backfill(scratch / "chunks", start, series)
    mine = size(scratch / "hour", "*") / HOUR
    yield ("Bytes on disk a tick", mine, size(scratch / "chunks", "data/*/chunks/*") / HOUR, "",
           "Prometheus's chunks", 3)
    samples, index = victoria_size(scratch / "victoria", start, series)
    yield "Bytes on disk a tick", mine, samples / HOUR, "", "VictoriaMetrics' samples", 1
    yield "Bytes on disk a tick", mine, (samples + index) / HOUR, "", "The same with its index", 1


def median_time(action):
    return statistics.median(wall_time(action) for _ in range(9))


def measure_queries(scratch, top, lines, start):
    """The last day of the month is in ticks of a second. The rest, to save time, is in minutes."""
    busy = [line for line in lines if float(line.split()[1]) > 0]
    path, day = busy[0].split()[0], span(start, start + DAY)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as quick:
        record(quick, "".join(lines), start - 29 * DAY, 29 * 1440, tick=60, timeout=600)
        record(quick, "".join(lines), start, DAY, timeout=600)
        shutil.copytree(quick, scratch / "month")
    backfill(scratch / "day", start, [*columns(busy, start, DAY, EVENTS[:1]),
                                      *columns(busy[:1], start, DAY, EVENTS[1:])])
    with watch(scratch, top, "--store", scratch / "month") as ours, \
            watch(scratch, top) as plain, ours.connect() as connection:

        def ask(method, **parameters):
            """Without decoding the reply, as for Prometheus."""
            connection.send(method, parameters)
            assert not (chunk := connection.socket.recv(1 << 20)).startswith(b'{"error"'), chunk
            while not chunk.endswith(b"\0"):
                chunk = connection.socket.recv(1 << 20)

        with prometheus(scratch / "day") as server:
            def ask_one():
                for event in EVENTS:
                    assert b"values" in fetch(
                        server.port, "/api/v1/query_range", start=start + 60, end=start + DAY,
                        step=60, query=f'rate({event.replace("-", "_")}{{cgroup="{path}"}}[1m])')

            def ask_top():
                assert b"cgroup" in fetch(server.port, "/api/v1/query", time=start + DAY,
                                          query="topk(10, increase(cpu_clock[1d]))")

            yield ("One cgroup over a day", median_time(lambda: ask("History", cgroup=path, **day)),
                   median_time(ask_one), "ms", "Prometheus", 2)
            yield ("The top ten cgroups over a day", median_time(lambda: ask("Cgroups", **day)),
                   median_time(ask_top), "ms", "Prometheus", 2)
        plain.call("Cgroups")
        rested = ours.proc_status("VmRSS") - plain.proc_status("VmRSS")
        with open(f"/proc/{ours.pid}/clear_refs", "w") as counters:
            counters.write("5")
        yield ("All cgroups over 30 days", median_time(lambda: ask("Cgroups", from_usec=0)),
               11 * median_time(lambda: ask("Cgroups", **span(start - 2 * DAY, start + DAY))),
               "ms", "11 x those over 3 days", 1)
        ask("History", cgroup=path, from_usec=0)
        peak = ours.proc_status("VmHWM") - plain.proc_status("VmRSS")
        yield from verb_times(ours, "a day of ticks", "incidents", "report -o report.html", runs=1)
    for what, more in ("with a month stored", rested), ("during a month's query", peak):
        yield f"Resident memory added, {what}", more * 1024 / 1e6, 3, "MB", "the target", 1


def measure(scratch):
    top = cgroup_mount() / scratch.name
    start = int(time.time()) // DAY * DAY - DAY
    try:
        rows, lines = measure_cpu(scratch, top)
        return [*rows, *measure_size(scratch, lines, start),
                *measure_queries(scratch, top, lines, start)]
    finally:
        remove_cgroups(top)
