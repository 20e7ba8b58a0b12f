"""perf, sampling and the self-test beside a daemon that would otherwise hold every free counter."""

import pytest
from pytest import approx

from guest.programs import COUNTERS, HERTZ, cycle_events, eventually, perf_counts
from harness import strict_json

ALL_BUT_ONE_PINNED = ",".join(["cycles:D"] * (COUNTERS - 1))
# A cycle is a nanosecond here.
CYCLES_IN_A_MILLISECOND = HERTZ / 1000


def perf_stat(guest, command):
    """The cycles that perf counts for each millisecond of a command, or None."""
    report = guest.run(f"perf stat -x, -e cycles,task-clock -- {command}").stderr
    cycles, clock = (line.split(",")[0] for line in report.splitlines()[-2:])
    return int(cycles) / float(clock) if cycles.isdigit() else None


@pytest.fixture(params=["own events", "one group", "last counter", "two rotations"])
def crowded(request, arm):
    """A daemon whose events take every counter that others have not pinned."""
    if request.param == "last counter":
        arm.occupy_counters(ALL_BUT_ONE_PINNED)
        return arm.start()
    return arm.start("-e", {"own events": cycle_events(COUNTERS),
                            "one group": f"{{{cycle_events(COUNTERS)}}}",
                            "two rotations": cycle_events(2 * COUNTERS)}[request.param])


@pytest.mark.timing
def test_perf_counts_and_samples_a_command_and_the_daemon_keeps_its_values(arm, crowded):
    """On QEMU's PMU, an event that takes turns can jump by 10^9 or more, in perf stat too."""
    assert perf_stat(arm, "sampled spin 300") == approx(CYCLES_IN_A_MILLISECOND, rel=0.3)
    arm.run("perf record -q -e cycles -F 499 -B -N -o /run/data -- sampled spin 500")
    assert len(arm.sh("perf script -i /run/data -F period").split()) > 30

    readings = crowded.ctl("watch -n 3 -I 1s --by system --json").stdout.splitlines()
    names = [name for name, event in crowded.events().items()
             if event["state"] == "ok" and name.rstrip("0123456789") in ("c", "cycles")]
    assert names and len(readings) == 3
    for reading in map(strict_json, readings):
        values = reading["domains"][0]["values"]
        assert [values[name]["rate"] for name in names] == approx([4 * HERTZ] * len(names), rel=0.2)
    series = crowded.metrics()
    assert all(any(key.startswith(f"pmc_{name}_total") for key in series) for name in names)

    findings = crowded.json("doctor", status=None)["findings"]
    assert [finding["verdict"] for finding in findings
            if "PMU self-test (cycles)" in finding["subjects"]] == ["ok"]


def test_with_the_daemons_own_events_perf_gets_a_counter_at_every_moment(arm):
    """Two of seven events take turns, so that even the shortest command is counted in full."""
    daemon = arm.start("-e", cycle_events(COUNTERS), "--interval", "off")
    for _ in range(5):
        report = arm.run("perf stat -x, -e cycles -- true").stderr
        assert report.split(",")[4] == "100.00"
    values = list(daemon.window(3).values())
    assert [value["coverage"] for value in values[:-2]] == approx([1] * (COUNTERS - 2), abs=0.01)
    assert [value["coverage"] for value in values[-2:]] == approx([0.5, 0.5], abs=0.15)
    assert [value["rate"] for value in values] == approx([4 * HERTZ] * COUNTERS, rel=0.1)


def test_on_the_last_counter_a_command_of_ten_milliseconds_is_counted(arm_exact):
    arm_exact.occupy_counters(ALL_BUT_ONE_PINNED)
    arm_exact.start()
    for _ in range(3):
        assert perf_stat(arm_exact, "sampled spin 10")


@pytest.mark.slow
def test_the_daemon_gives_way_while_counters_are_pinned_and_is_exact_again_after(arm):
    daemon = arm.start("--interval", "off")
    rival = arm.occupy_counters(ALL_BUT_ONE_PINNED)
    eventually(lambda: perf_stat(arm, "sampled spin 100"))
    rival.kill()
    eventually(lambda: daemon.json("status")["groups"] == 2)
    assert daemon.window(1)["cycles"]["coverage"] == 1


def test_pinned_events_never_give_way(arm):
    daemon = arm.start("-e", ",".join(f"cycles/name=c{n}/D" for n in range(COUNTERS)))
    assert [value["coverage"] for value in daemon.window(1.5).values()] == [1] * COUNTERS


def test_blame_waits_for_its_turn_on_a_full_pmu(arm):
    """Its trial group does not run at once, which does not mean never."""
    daemon = arm.start("-e", f"{{{cycle_events(COUNTERS)}}}")
    for _ in range(6):
        ranking = daemon.ctl("blame --json -e cycles -F 499 -- sampled spin 100").stdout
        assert strict_json(ranking)["rows"]


def test_pause_ends_a_recording_of_cycles_and_leaves_the_whole_pmu(arm):
    daemon = arm.start()
    cycles, clock = (arm.spawn(f"{daemon.pmcctl} record -e {event} -F 99 --force -o /run/{event}"
                               " -- sh -c 'echo sampling; exec sleep 1d'")
                     for event in ("cycles", "cpu-clock"))
    for recorder in cycles, clock:
        recorder.wait_for_output("sampling")
    daemon.ctl("pause --name job")
    report = arm.run(f"perf stat -a -x, -e {cycle_events(COUNTERS)} sleep 0.3").stderr
    assert [share for _, share in perf_counts(report)] == [100] * COUNTERS
    cycles.wait_for_output("stopped early")
    assert "stopped early" not in clock.log()
    assert strict_json(daemon.ctl("blame --json -i /run/cycles").stdout)["event"] == "cycles"

    assert "lent" in daemon.ctl("blame -e cycles -- true", status=1).stderr
    ranking = daemon.ctl("blame --json -F 499 -- sampled spin 100").stdout
    assert strict_json(ranking)["event"] == "cpu-clock"


@pytest.mark.slow
def test_turns_interrupt_an_idle_cpu_four_times_a_second(arm):
    """The kernel's rotation would wake it at every tick."""
    def interrupts():
        rows = arm.sh("grep -E 'arch_timer|Function call' /proc/interrupts").splitlines()
        return sum(int(row.split()[4]) for row in rows), float(arm.read("/proc/uptime").split()[0])

    def rate(events):
        daemon = arm.start("-e", events, "--interval", "off", prefix="taskset -c 0")
        before = interrupts()
        arm.run("sleep 4")
        count, seconds = (now - then for now, then in zip(interrupts(), before))
        daemon.stop()
        return count / seconds

    arm.run("taskset -p -c 0 $$")
    arm.undo.append("taskset -p -c 0-3 $$")
    rates = [rate(events) for events in (cycle_events(COUNTERS - 1), cycle_events(COUNTERS),
                                         f"{{{cycle_events(COUNTERS)}}}")]
    assert rates[1] - rates[0] < 15 < 50 < rates[2], rates


def test_cgroups_are_charged_in_full_by_events_that_take_turns(arm):
    arm.run("mkdir /sys/fs/cgroup/busy")
    arm.undo.append("rmdir /sys/fs/cgroup/busy")
    events = cycle_events(COUNTERS)
    daemon = arm.start("-e", events, config=f"[cgroups]\nmatch = /busy\nevent = {events}\n")
    arm.run("sh -c 'echo $$ >/sys/fs/cgroup/busy/cgroup.procs; exec sampled spin 4000'")
    values, = (row["values"] for row in daemon.json("cgroups")["domains"]
               if row["cgroup"] == "/busy")
    for event in "c5", "c6":
        assert values[event]["total"] == approx(values["c0"]["total"], rel=0.25)
