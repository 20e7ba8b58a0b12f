"""CPUs that leave and return, suspend and reload: totals neither fall nor jump, nothing leaks."""

from math import inf

import pytest
from pytest import approx

from guest.programs import CALLS, CPUS, HERTZ, eventually, values_of
from harness import strict_json

# The tracepoint is not its group's leader, and the kernel breaks up groups when a CPU leaves.
EVENTS = f"cycles,{{cpu-clock,{CALLS}}},{{page-faults}}"
BOUNCE = f"echo 0 >{CPUS}/cpu3/online; echo 1 >{CPUS}/cpu3/online"

each_reader = pytest.mark.parametrize("reader", ["auto", "read"])


def start(guest, reader="auto", interval="1s"):
    return guest.start("-e", EVENTS, "--interval", interval,
                       config=f"[daemon]\nreader = {reader}\n")


def calls_by(daemon, level):
    return [domain["values"][CALLS]["total"]
            for domain in daemon.json(f"show --by {level}")["domains"]]


def assert_steady(readings, cpus):
    """No total of EVENTS falls, and no clock gains more than the time that has passed."""
    highest = {}
    for reading in readings:
        seconds = cpus * ((reading["time_usec"] - reading["started_usec"]) / 1e6 + 1)
        limits = {"cpu-clock": seconds, "cycles": seconds * HERTZ, CALLS: inf, "page-faults": inf}
        for package, values in values_of(reading).items():
            for event in limits.keys() & values.keys():
                assert highest.get((package, event), 0) <= values[event]["total"] < limits[event]
                highest[package, event] = values[event]["total"]
    assert len(readings) > 2 and highest


@each_reader
def test_an_offline_cpu_keeps_its_counts_and_has_no_rate(arm, reader):
    daemon = start(arm, reader)
    descriptors = daemon.descriptors()
    arm.run("rare_calls 3 700")
    arm.set_online(3, False)
    arm.run("sleep 2.5")

    assert "rate" not in daemon.values("cpu").get(3, {}).get("cycles", {})
    package = daemon.json("show")["domains"][1]
    assert package["cpus"] == "2"
    assert package["values"][CALLS]["total"] == 700
    assert package["values"]["cycles"]["rate"] == approx(HERTZ, rel=0.1)

    arm.set_online(3, True)
    arm.run("sleep 1; rare_calls 3 30")
    assert calls_by(daemon, "cpu") == [0, 0, 0, 730]
    assert daemon.window(1, "cpu")[3]["cycles"]["rate"] == approx(HERTZ, rel=0.1)
    eventually(lambda: daemon.descriptors() == descriptors)


@each_reader
@pytest.mark.parametrize("interval", ["1min", "off"])
def test_a_cpu_that_left_and_returned_between_sweeps_counts_again_unasked(arm, reader, interval):
    daemon = start(arm, reader, interval)
    arm.run(f"rare_calls 3 700; {BOUNCE}; sleep 1; rare_calls 3 30")
    assert calls_by(daemon, "cpu") == [0, 0, 0, 730]


@each_reader
def test_a_bounce_while_the_daemon_is_stopped_is_noticed(arm, reader):
    daemon = start(arm, reader, "off")
    arm.run(f"kill -STOP {daemon.pid}; rare_calls 3 700; {BOUNCE}; kill -CONT {daemon.pid};"
            "sleep 1; rare_calls 3 30")
    assert calls_by(daemon, "cpu") == [0, 0, 0, 730]


def test_a_package_that_was_offline_at_the_start_joins(arm):
    arm.set_online(2, False)
    arm.set_online(3, False)
    daemon = start(arm)
    assert len(daemon.values("package")) == 1
    arm.set_online(3, True)
    arm.run("sleep 1; rare_calls 3 30")
    assert calls_by(daemon, "package") == [0, 30]


def test_cpu_0_can_leave_too(arm):
    daemon = start(arm)
    arm.run("rare_calls 0 5")
    arm.set_online(0, False)
    arm.run("rare_calls 1 60")
    assert calls_by(daemon, "package") == [65, 0]
    arm.set_online(0, True)
    arm.run("sleep 1; rare_calls 0 700")
    assert calls_by(daemon, "cpu") == [705, 60, 0, 0]


@pytest.mark.slow
def test_200_hotplug_cycles_lose_no_count_and_leak_nothing(arm):
    daemon = start(arm)
    descriptors = daemon.descriptors()
    neighbour = arm.spawn("rare_calls 2")
    # The reading shows that the daemon has seen the CPU return: the reopen gap is over.
    lines = arm.sh(f"""
        for _ in {{1..200}}; do
            {BOUNCE}
            {daemon.pmcctl} show --json
            rare_calls 3 100
        done""", timeout=900).splitlines()
    steady = int(neighbour.finish())

    assert calls_by(daemon, "cpu") == [0, 0, steady, 200 * 100]
    assert_steady([strict_json(line) for line in lines], cpus=2)
    eventually(lambda: daemon.descriptors() == descriptors)


@pytest.mark.slow
def test_200_reloads_lose_no_count_and_leak_nothing(arm):
    lean = f"[events]\nevent = {EVENTS}\n"
    daemon = arm.start(config=lean)
    descriptors = daemon.descriptors()
    workload = arm.spawn("rare_calls 2")
    watcher = arm.spawn(f"{daemon.pmcctl} watch -I 500ms --json")
    arm.run(f"""
        for _ in {{1..100}}; do
            echo '{lean}event = cycles:u, major-faults, sched:sched_process_exec' >{daemon.config}
            {daemon.pmcctl} reload
            echo '{lean}' >{daemon.config}
            {daemon.pmcctl} reload
        done""", timeout=900)
    calls = int(workload.finish())

    values = daemon.values()
    assert values[CALLS]["total"] == calls
    assert values["cycles"]["total"] / HERTZ == approx(values["cpu-clock"]["total"], rel=0.05)
    assert watcher.poll() is None
    assert_steady([strict_json(line) for line in watcher.log().splitlines()[:-1]], cpus=2)
    eventually(lambda: daemon.descriptors() == descriptors)


def test_hotplug_reload_and_pause_at_once_leave_it_counting(arm):
    daemon = start(arm)
    descriptors = daemon.descriptors()
    neighbour = arm.spawn("rare_calls 2")
    watcher = arm.spawn(f"{daemon.pmcctl} watch -I 100ms --json")
    arm.run(f"""
        for _ in {{1..40}}; do {BOUNCE}; done &
        while kill -0 $! 2>/dev/null; do
            {daemon.pmcctl} reload
            {daemon.pmcctl} pause -- true
        done
        wait $!
        # Emulated, the daemon may be seconds behind. A reply shows that it has the last uevent.
        {daemon.pmcctl} status >/dev/null
        {daemon.pmcctl} status >/dev/null
        rare_calls 3 100""", timeout=300)
    steady = int(neighbour.finish())

    assert calls_by(daemon, "cpu") == [0, 0, steady, 100]
    assert daemon.window(1)["cycles"]["rate"] == approx(4 * HERTZ, rel=0.1)
    assert_steady([strict_json(line) for line in watcher.log().splitlines()[:-1]], cpus=2)
    eventually(lambda: daemon.descriptors() == descriptors)


@pytest.mark.parametrize("interval", ["1s", "off"])
def test_smt_off_and_on(x86, interval):
    daemon = start(x86, interval=interval)
    descriptors = daemon.descriptors()
    x86.run("for cpu in {0..7}; do rare_calls $cpu 100; done")
    x86.set(f"{CPUS}/smt/control", "off")
    x86.run("for cpu in 0 2 4 6; do rare_calls $cpu 10; done")
    assert [domain["cpus"] for domain in daemon.json("show")["domains"]] == ["0,2", "4,6"]
    assert calls_by(daemon, "core") == [210] * 4

    x86.set(f"{CPUS}/smt/control", "on")
    x86.run("sleep 1; for cpu in {0..7}; do rare_calls $cpu 1; done")
    assert calls_by(daemon, "cpu") == [111, 101] * 4
    assert calls_by(daemon, "die") == [212] * 4
    eventually(lambda: daemon.descriptors() == descriptors)


@pytest.mark.slow
def test_after_suspend_counting_resumes_by_itself_and_a_lease_has_run_out(x86):
    """The kernel kills the events of every CPU but the first, and sends no word of it."""
    daemons = [start(x86, reader, interval)
               for reader in ("auto", "read") for interval in ("1s", "off")]
    descriptors = [daemon.descriptors() for daemon in daemons]
    x86.run("for cpu in {0..7}; do rare_calls $cpu 100; done")
    lender = x86.start("-e", "cs")
    lender.ctl("pause --name job --for 8s")
    x86.suspend(9)
    assert lender.json("status")["leases"] == []
    x86.run("sleep 6; for cpu in {0..7}; do rare_calls $cpu 1; done")
    for daemon, held in zip(daemons, descriptors):
        assert calls_by(daemon, "cpu") == [101] * 8, daemon.command
        assert daemon.window(1)["cpu-clock"]["rate"] == approx(8, rel=0.1)
        eventually(lambda: daemon.descriptors() == held)
