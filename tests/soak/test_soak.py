"""Long runs that must leave memory and descriptors as they found them."""

import socket
import statistics
import threading

from harness import NOBODY, run, wait_for
from known import KNOWN

CALLS = [b'{"method":"io.pmcmon.%s}\0' % call for call in (
    b'Snapshot"', b'Snapshot","parameters":{"by":"cpu"}', b'Status"', b'History"', b'Doctor"',
    b'Nothing"', b'Snapshot","parameters":{"by":1}',
    b'Snapshot","parameters":{"by":"system"}')]
GETS = [b"GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n" % request for request in (
    (b"/metrics", b""), (b"/metrics", b"Accept-Encoding: gzip\r\n"),
    (b"/metrics", b"Accept: application/openmetrics-text\r\n"), (b"/x", b""))]
BATCH = 200
# The history grows until its span or its limit is full, which would hide a leak.
NO_HISTORY = "[daemon]\nhistory = off\n"


def send_batch(connection, requests, marker):
    """Pipelines a batch on a new connection, and checks that each request is answered."""
    with connection:
        def send():
            connection.sendall(b"".join(requests * (BATCH // len(requests))))
            connection.shutdown(socket.SHUT_WR)

        sender = threading.Thread(target=send)
        sender.start()
        assert connection.makefile("rb").read().count(marker) == BATCH
        sender.join()


def footprint(daemon):
    wait_for(lambda: daemon.call("Status")["cost"]["connections"] == 1)
    with daemon.connect() as connection:
        connection.call("Status")
        return daemon.proc_status("RssAnon"), daemon.descriptors()


def assert_flat(what, before, after, tolerance=128):
    print(f"\n{what}: {before[0]} -> {after[0]} KiB of anonymous memory, "
          f"{before[1]} -> {after[1]} descriptors")
    assert after[0] - before[0] < tolerance and after[1] == before[1]


def test_a_million_requests(daemon):
    """Each reload lays the heap out anew, which moves a single footprint by up to 200 KiB."""
    pmcmond = daemon(config=NO_HISTORY)

    def serve(count):
        for number in range(count // BATCH // 2):
            send_batch(pmcmond.connect(uid=NOBODY if number % 2 else None).socket, CALLS, b"\0")
            send_batch(socket.create_connection(("127.0.0.1", pmcmond.port)), GETS, b"HTTP/1.1 ")
            if number % 10 == 0:
                pmcmond.call("Reload")
                pmcmond.call("Mark", events=["cs"])
        return footprint(pmcmond)

    def usual_footprint():
        return statistics.median_low(serve(100000) for _ in range(10))

    serve(300000)
    assert_flat("1,000,000 requests", usual_footprint(), usual_footprint())


def churning(daemon, cgroup, settings):
    config = f"[cgroups]\nmatch = {cgroup.name}/*\nlinger = 0\nlabel = job ([0-9]+)$\n"
    pmcmond = daemon("--interval", "100ms", config=settings + config)

    def churn(first, count):
        for start in range(first, first + count, 500):
            batch = [cgroup / f"job{number}" for number in range(start, start + 500)]
            for path in batch:
                path.mkdir()
            run(KNOWN, *(word for path in batch[::25] for word in ("join", path, "faults", 10)))
            assert len(pmcmond.call("Cgroups", path=cgroup.name)["domains"]) == 500
            for path in batch:
                path.rmdir()
            wait_for(lambda: not pmcmond.call("Cgroups", path=cgroup.name)["domains"])
        return footprint(pmcmond)

    return churn


def test_a_hundred_thousand_cgroups(daemon, cgroup):
    """The frames that are held have few rows or many, so memory moves by a megabyte either way.
    Losing the smallest block of the heap for each cgroup would come to three."""
    churn = churning(daemon, cgroup, NO_HISTORY)

    def usual_footprint(first):
        return statistics.median_low(churn(start, 5000)
                                     for start in range(first, first + 100000, 5000))

    # Accounts are used in turn, so their table is all in memory only after 16,384 cgroups.
    churn(0, 20000)
    assert_flat("100,000 cgroups", usual_footprint(20000), usual_footprint(120000), tolerance=1536)


def test_the_history_of_cgroups_keeps_to_its_limit(daemon, cgroup):
    """The ticks and the minutes of cgroups and of waits may take about 32 MiB each.
    Another 32 MiB is for the accounts and the minute that is being summed."""
    churn = churning(daemon, cgroup, "")
    sizes = [churn(first, 20000)[0] for first in range(0, 280000, 20000)]
    print(f"\n280,000 cgroups with their history: {sizes} KiB of anonymous memory")
    assert max(sizes) < (4 * 32 + 32) * 1024
