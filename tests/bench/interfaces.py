"""Every endpoint and verb, on this machine and on simulated larger ones; and how cost scales."""

import contextlib
import threading
import time

from bench.scrape import scraper
from bench.tools import SOFTWARE, command_times, cpu_per_action, cpu_time, daemon, memory, wall_time
from harness import PMCCTL
from known import tracepoints
from simulation import Scenario, make_sysfs

LEVELS = "cpu", "core", "die", "node", "package", "system"
VERBS = ["show", "show --by cpu", "show --by cpu --json", "show --by cpu --csv", "status",
         "history", "list", "doctor", "rules",
         "stat -- true", "pause -- true", "reload"]
FRESH = "[daemon]\nmin_interval = 0\n"


def raw_call(connection, method, parameters=None):
    """As call(), without the time that Python takes to parse a large reply."""
    connection.send(method, parameters)
    while not connection.socket.recv(1 << 22).endswith(b"\0"):
        pass


def cpu_of(pmcmond, action):
    runs = max(5, min(200, int(300 / wall_time(action))))
    return cpu_per_action([(pmcmond, action)], runs, pause=0)[0]


def watching(pmcmond, count):
    """CPU for one interval of all subscribers."""
    with contextlib.ExitStack() as stack:
        watchers = [stack.enter_context(pmcmond.connect()) for _ in range(count)]
        for watcher in watchers:
            watcher.send("Watch", {"interval_usec": 250000}, more=True)
        [watcher.receive() for watcher in watchers]
        before = cpu_time(pmcmond)
        for _ in range(4):
            [watcher.receive() for watcher in watchers]
        return (cpu_time(pmcmond) - before) / 4


def longest_wait(pmcmond, action):
    """The most milliseconds that a client waits for /healthz while `action` runs five times."""
    worker = threading.Thread(target=lambda: [action() for _ in range(5)])
    worker.start()
    waits = [wall_time(lambda: pmcmond.get("/healthz"))]
    while worker.is_alive():
        waits.append(wall_time(lambda: pmcmond.get("/healthz")))
    return max(waits)


def set_export(pmcmond, level, interval="off"):
    pmcmond.config.write_text(f"{FRESH}export = {level}\ninterval = {interval}\n")
    pmcmond.call("Reload")


def survey(scratch, *flags, **options):
    """Returns {(what, unit): figure} for one machine and one set of events."""
    figures, start = {}, time.perf_counter()
    with daemon(scratch, *flags, **options) as pmcmond, pmcmond.connect() as connection:
        figures["start to first answer", "ms"] = (time.perf_counter() - start) * 1e3
        figures["resident memory", "MB"] = memory(pmcmond)
        for level in LEVELS:
            set_export(pmcmond, level)
            figures[f"/metrics by {level}", "µs CPU"] = cpu_of(pmcmond, scraper(pmcmond.port))
            figures[f"Snapshot by {level}", "µs CPU"] = cpu_of(
                pmcmond, lambda: raw_call(connection, "Snapshot", {"by": level}))
        set_export(pmcmond, "cpu")
        figures["/metrics by cpu, OpenMetrics", "µs CPU"] = cpu_of(
            pmcmond, scraper(pmcmond.port, Accept="application/openmetrics-text"))
        figures["/metrics by cpu, gzip", "µs CPU"] = cpu_of(
            pmcmond, scraper(pmcmond.port, Accept_Encoding="gzip"))
        figures["another client's longest wait during Snapshot by cpu", "ms"] = longest_wait(
            pmcmond, lambda: raw_call(connection, "Snapshot", {"by": "cpu"}))
        for count in 1, 10, 100:
            figures[f"Watch, an interval of {count}", "µs CPU"] = watching(pmcmond, count)
        set_export(pmcmond, "package", "20ms")
        time.sleep(2)
        set_export(pmcmond, "package", "20ms")
        for verb in VERBS:
            [figures[f"pmcctl {verb}", "ms"]] = command_times(
                [PMCCTL, "--socket", pmcmond.socket, *verb.split()], runs=5)
        figures["stop", "ms"] = wall_time(
            lambda: pmcmond.process.terminate() or pmcmond.process.wait())
    return figures


def simulated(scratch, packages, cores, events=0):
    """The `detailed` profile, or that many tracepoints, on packages x cores x 2 CPUs."""
    name = f"{packages}-{cores}-{events}"
    sysfs = make_sysfs(scratch / f"sys{name}", packages, cores, tracepoints=events)
    script = Scenario(scratch / f"scenario{name}", sysfs, "fixed\nfinal\ndescriptors 300000")
    return (*script.flags, *(("-e", "sim:*") if events else ("-p", "detailed"))), script.options


def growth(scratch, what, small, large):
    """Scrapes are apart, as Prometheus's are. Back to back, only the small one would fit in the
    processor's caches."""
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(daemon(scratch, *flags, "--export", "cpu", "--interval",
                                              "off", config=FRESH, **options))
                   for flags, options in (simulated(scratch, *shape) for shape in (small, large))]
        cpu = cpu_per_action([(one, scraper(one.port)) for one in daemons], runs=30, pause=0.3)
        sizes = [memory(one) for one in daemons]
    for measure_name, unit, (less, more) in ("CPU per scrape", "µs", cpu), ("Memory", "MB", sizes):
        yield (f"{measure_name}, 10 x the {what} (simulated)", more, 11 * less, unit,
               "11 x a tenth of them", 1)


def measure(scratch):
    columns = {"default": survey(scratch),
               "205 events": survey(scratch, "-e", ",".join(SOFTWARE + tracepoints(200)))}
    for packages, cores in (2, 16), (2, 64), (8, 64):
        flags, options = simulated(scratch, packages, cores)
        columns[f"{packages * cores * 2:,} CPUs (simulated)"] = survey(scratch, *flags, **options)

    worst = max(((figures[f"Snapshot by {level}", "µs CPU"],
                  figures[f"/metrics by {level}", "µs CPU"])
                 for figures in columns.values() for level in LEVELS),
                key=lambda pair: pair[0] / pair[1])
    real = columns["205 events"]
    rows = [("CPU per JSON snapshot, the worst level and size", worst[0], 3 * worst[1], "µs",
             "3 x our /metrics", 1),
            *growth(scratch, "CPUs (1,020)", (1, 51, 20), (10, 51, 20)),
            *growth(scratch, "events (2,000)", (2, 16, 200), (2, 16, 2000)),
            ("CPU per interval, 10 x the watchers (100)",
             real["Watch, an interval of 100", "µs CPU"],
             11 * real["Watch, an interval of 10", "µs CPU"], "µs", "11 x a tenth of them", 1)]
    return rows, columns
