"""Ticks that the kernel notes while the daemon sleeps, on the real kernel."""

import os
import re
import signal
import subprocess
import time

import pytest
from pytest import approx

from harness import run, wait_for
from known import CALL, KNOWN

TICK = 0.05


def config(top, interval="50ms", more=""):
    return (f"[daemon]\ninterval = {interval}\nmin_interval = 0\n{more}"
            f"[events]\nevent = {CALL}, run-time\n"
            f"[cgroups]\nmatch = {top.name}/*\nevent = {CALL}, run-time\n")


def cost(daemon):
    return daemon.call("Status")["cost"]


@pytest.fixture
def noting(daemon, tracefs, cgroup):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 15):
        pytest.skip("BPF has timers since Linux 5.15")
    for name in "a", "b":
        (cgroup / name).mkdir()
    pmcmond = daemon(config=config(cgroup))
    wait_for(lambda: cost(pmcmond)["noted_sweeps"] > 2, step=TICK)
    return pmcmond


def ticks(daemon, name=CALL, **parameters):
    """Each tick's start, end and count."""
    reply = daemon.call("History", step_usec=0, names=[name], **parameters)
    rates = [sum(rate or 0 for rate in rates)
             for rates in zip(*(series["points"] for series in reply["series"]))]
    return [(end / 1e6 - span, end / 1e6, rate * span)
            for end, span, rate in zip(reply["times_usec"], reply["spans_seconds"], rates)]


def count_between(history, start, end):
    return sum(count for first, last, count in history if last >= start and first <= end)


def totals(daemon):
    return {domain["cgroup"].rpartition("/")[2]: domain["values"][CALL]["total"]
            for domain in daemon.call("Cgroups")["domains"]}


def sweeps_in(daemon, seconds):
    """How many there are, and how many of those the kernel noted."""
    before = cost(daemon)
    time.sleep(seconds)
    after = cost(daemon)
    return [after[name] - before[name] for name in ("sweeps", "noted_sweeps")]


@pytest.mark.timing
def test_the_daemon_sleeps_through_most_ticks(noting):
    before = noting.proc_status("voluntary_ctxt_switches")
    sweeps, noted = sweeps_in(noting, 40 * TICK)
    assert sweeps == approx(40, abs=3) and noted >= 30
    assert noting.proc_status("voluntary_ctxt_switches") - before < 25
    assert 0 < cost(noting)["noting_seconds"] < cost(noting)["noted_sweeps"] * 1e-3


def test_status_says_how_many_the_kernel_noted(noting):
    least = cost(noting)["noted_sweeps"]
    said = re.search(r"(\d+) of the sweeps were noted by the kernel", noting.ctl("status").stdout)
    assert least <= int(said[1]) <= cost(noting)["noted_sweeps"]


def test_each_count_is_in_the_tick_of_its_time(noting, cgroup):
    bursts = []
    for turn, cpu in enumerate(sorted(os.sched_getaffinity(0))[:2] * 3):
        name, count, start = "ab"[turn % 2], 100 * 2 ** turn, time.time()
        run("taskset", "-c", cpu, KNOWN, "join", cgroup / name, "calls", count)
        bursts.append((name, count, start - 0.003, time.time() + 0.003))
        time.sleep(3 * TICK)
    machine = ticks(noting)
    for name, count, start, end in bursts:
        own = ticks(noting, cgroup=f"/{cgroup.name}/{name}")
        assert count_between(machine, start, end) == approx(count, rel=1e-3)
        assert count_between(own, start, end) == approx(count, rel=1e-3)
    assert noting.total(CALL) == sum(count for _, count, *_ in bursts)


def test_a_reading_is_fresh_whenever_it_comes(noting, cgroup):
    for turn in range(1, 41):
        run(KNOWN, "join", cgroup / "a", "calls", 7)
        assert totals(noting)["a"] == noting.total(CALL) == 7 * turn
        time.sleep(TICK * (turn % 7) / 7)


@pytest.mark.timing
def test_totals_are_exact_while_readings_and_notes_race(noting, cgroup, spawn):
    """With all CPUs busy, a switch that the kernel hides from BPF can move a few to another row."""
    workers = [spawn(KNOWN, "join", cgroup / name, *("calls", 500, "bounce", 20) * 600,
                     stdout=subprocess.DEVNULL) for name in "aabb"]
    seen = [0]
    while any(worker.poll() is None for worker in workers):
        seen.append(totals(noting)["a"])
    assert seen == sorted(seen)
    assert sum(totals(noting).values()) == noting.total(CALL) == 1200000
    assert totals(noting).items() >= {"a": 600000, "b": 600000}.items()
    time.sleep(2 * TICK)
    history = ticks(noting, cgroup=f"/{cgroup.name}/b")
    assert sum(count for *_, count in history) == approx(600000, rel=1e-3)


@pytest.mark.timing
def test_a_task_that_never_switches_is_charged_in_each_tick(noting, cgroup, spawn):
    spawn("taskset", "-c", max(os.sched_getaffinity(0)), KNOWN, "join", cgroup / "a", "spin", 9000)
    time.sleep(4 * TICK)
    assert sweeps_in(noting, 20 * TICK)[1] >= 15
    history = ticks(noting, "run-time", cgroup=f"/{cgroup.name}/a")[-16:]
    shares = sorted(ran / (end - start) for start, end, ran in history)
    assert shares[2] > 0.8 and shares[-1] < 1.05


def test_a_cgroup_that_comes_and_goes_while_the_daemon_sleeps_is_counted(noting, cgroup):
    for number in range(10):
        (cgroup / f"job{number}").mkdir()
        run(KNOWN, "join", cgroup / f"job{number}", "calls", number + 1)
        (cgroup / f"job{number}").rmdir()
        time.sleep(TICK * 0.7)
    assert totals(noting).items() >= {f"job{number}": number + 1 for number in range(10)}.items()


@pytest.mark.parametrize("asleep", [10, 30], ids=["within the notes", "past the notes"])
def test_a_stopped_daemon_loses_nothing(noting, cgroup, asleep):
    start = time.time()
    os.kill(noting.pid, signal.SIGSTOP)
    try:
        for _ in range(asleep):
            run(KNOWN, "join", cgroup / "a", "calls", 100)
            time.sleep(TICK)
    finally:
        os.kill(noting.pid, signal.SIGCONT)
    assert totals(noting)["a"] == noting.total(CALL) == 100 * asleep
    time.sleep(2 * TICK)
    history = ticks(noting, cgroup=f"/{cgroup.name}/a")
    assert count_between(history, start, time.time()) == approx(100 * asleep, rel=1e-3)
    assert wait_for(lambda: sweeps_in(noting, 4 * TICK)[1])


def test_a_cgroup_that_is_made_in_a_stall_does_not_get_its_work_in_one_tick(noting, cgroup):
    os.kill(noting.pid, signal.SIGSTOP)
    try:
        (cgroup / "new").mkdir()
        run(KNOWN, "join", cgroup / "new", "spin", round(8 * TICK * 1000))
    finally:
        os.kill(noting.pid, signal.SIGCONT)
    time.sleep(3 * TICK)
    history = ticks(noting, "run-time", cgroup=f"/{cgroup.name}/new")
    assert sum(ran for *_, ran in history) > 4 * TICK
    assert max(ran / (end - start) for start, end, ran in history) < 1.1


def test_more_busy_cgroups_than_a_note_holds_are_swept_by_the_daemon(noting, cgroup):
    names = [f"job{number}" for number in range(700 + 64 * min(os.cpu_count(), 64))]
    for name in names:
        (cgroup / name).mkdir()
    noting.config.write_text(config(cgroup, "500ms"))
    noting.call("Reload")
    for _ in range(3):
        run(KNOWN, *(word for name in names for word in ("join", cgroup / name, "calls", 2)))
        time.sleep(0.4)
    assert totals(noting).items() >= dict.fromkeys(names, 6).items()


@pytest.mark.timing
def test_a_reload_changes_the_pace_and_who_ticks(noting, cgroup):
    stages = (("100ms", "", 10, True), ("100ms", "reader = read\n", 10, False),
              ("50ms", "", 20, True), ("off", "", 0, False), ("10ms", "", 100, False),
              ("25ms", "", 40, True))
    for turn, (interval, more, per_second, by_kernel) in enumerate(stages, 1):
        noting.config.write_text(config(cgroup, interval, more))
        noting.call("Reload")
        run(KNOWN, "join", cgroup / "a", "calls", 5)
        sweeps, noted = sweeps_in(noting, 1)
        assert sweeps == approx(per_second, abs=2, rel=0.2), interval
        assert (noted > sweeps / 2) if by_kernel else (noted == 0), interval
        assert totals(noting)["a"] == noting.total(CALL) == 5 * turn


def test_history_gives_the_range_of_steps_that_a_reload_has_changed(noting, cgroup):
    time.sleep(10 * TICK)
    noting.config.write_text(config(cgroup, "500ms"))
    noting.call("Reload")
    time.sleep(1.2)
    assert re.search(r"steps of [\d.]+ \S+ to [\d.]+ m?s\n", noting.ctl("history").stdout)


def test_a_counter_that_only_its_cpu_can_read_leaves_the_ticks_to_the_daemon(noting, cgroup):
    if not os.path.exists("/sys/bus/event_source/devices/msr"):
        pytest.skip("this machine has no msr PMU")
    noting.config.write_text(config(cgroup) + "[events]\nevent = msr/tsc/\n")
    noting.call("Reload")
    sweeps, noted = sweeps_in(noting, 6 * TICK)
    assert sweeps > 0 == noted


def test_in_a_time_namespace_the_daemon_ticks_by_its_own_clock(daemon, tracefs, cgroup):
    shifted = "unshare", "--time", "--monotonic", 5000, "--boottime", 9000
    if run(*shifted, "true", status=None).returncode:
        pytest.skip("this kernel has no time namespaces")
    (cgroup / "a").mkdir()
    pmcmond = daemon(config=config(cgroup), prefix=shifted)
    start = time.time()
    run(KNOWN, "join", cgroup / "a", "calls", 300)
    end = time.time()
    time.sleep(4 * TICK)
    assert count_between(ticks(pmcmond), start - 0.003, end + 0.003) == approx(300, rel=1e-3)
    assert cost(pmcmond)["noted_sweeps"] == 0
