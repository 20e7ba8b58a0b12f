"""Breakpoints, msr and filtered tracepoints on the real kernel, beside perf stat."""

import shutil
from pathlib import Path

import pytest

from harness import WORKLOADS, run

WATCHED = (WORKLOADS / "watched", 700)

pytestmark = pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")


def perf_counts(*arguments):
    lines = run("perf", "stat", "-a", "-x;", *arguments).stderr.splitlines()
    return [float(line.split(";")[0]) for line in lines if line[:1].isdigit()]


def test_breakpoints(daemon):
    events = ["mem:0x5a5a5000/8:w:u", "mem:0x5a5a5000/8:rw:u"]
    monitor = daemon("-e", ",".join(["cs", *events]))
    if (state := monitor.events()[events[0]])["state"] == "unsupported":
        pytest.skip(state["reason"])
    reference = perf_counts("-e", events[0], "-e", events[1], *WATCHED)
    assert [monitor.total(event) for event in events] == reference == [700, 2100]


def test_a_filtered_tracepoint(daemon, tracefs):
    tracepoint = "syscalls:sys_enter_getsid"
    monitor = daemon(config=f"[event one]\nspec = {tracepoint}\nfilter = pid == 5150\n"
                            f"[event other]\nspec = {tracepoint}\nfilter = pid == 5151\n")
    reference = perf_counts("-e", tracepoint, "--filter", "pid == 5150",
                            "-e", tracepoint, "--filter", "pid == 5151", *WATCHED)
    assert [monitor.total("one"), monitor.total("other")] == reference == [700, 1400]


def test_the_time_stamp_counter(daemon):
    if not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("this machine has no msr PMU")
    monitor = daemon("-e", "{cpu-clock,msr/tsc/}")
    milliseconds, ticks = perf_counts("-e", "{cpu-clock,msr/tsc/}", "sleep", "0.5")
    values = monitor.call("Snapshot", by="system")["domains"][0]["values"]
    assert values["msr/tsc/"]["total"] / values["cpu-clock"]["total"] == pytest.approx(
        ticks / milliseconds * 1000, rel=0.01)
