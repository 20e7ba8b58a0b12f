"""Other users of the PMU: competing for its counters, taking them, and borrowing them."""

import re

import pytest
from pytest import approx

from guest.programs import AS_NOBODY, CALLS, COUNTERS, HERTZ, cycle_events, eventually, perf_counts
from harness import ROOT

ALL_PINNED = ",".join(["cycles:D"] * COUNTERS)
PROFILER = f"perf stat -a -x, -e {','.join(['cycles'] * COUNTERS)} sleep 0.5"


def uptime(guest):
    return float(guest.sh("cat /proc/uptime").split()[0])


def leases(daemon):
    return sorted(lease.get("name", "") for lease in daemon.json("status")["leases"])


def test_competition_shows_as_coverage_within_one_interval(arm):
    daemon = arm.start("-e", f"{{{cycle_events(4)}}}")
    assert daemon.window(3)["c0"]["coverage"] == 1
    arm.occupy_counters("'{cycles,cycles,cycles,cycles}'")

    def seconds():
        series = daemon.metrics()
        return [sum(series[f'pmcmon_event_{kind}_seconds_total{{event="c0",package="{package}"}}']
                    for package in daemon.values("package")) for kind in ("running", "enabled")]

    before = seconds()
    arm.run("sleep 2.5")
    assert daemon.values()["c0"]["coverage"] == approx(0.5, abs=0.15)
    shown = re.search(r"^c0 .*~.* counted (\d+)(-\d+)?%", daemon.ctl("show").stdout, re.M)
    assert int(shown[1]) == approx(50, abs=15)
    running, enabled = (now - then for now, then in zip(seconds(), before))
    assert running / enabled == approx(0.5, abs=0.15)


def test_a_full_group_beside_a_pinned_event_is_reported_and_the_rest_count(arm):
    rival = arm.occupy_counters("cycles:D")
    daemon = arm.start("-e", f"{{{cycle_events(COUNTERS)}}}", "-e", "cycles")
    eventually(lambda: daemon.state("c0") == "not_counted")
    assert daemon.events()["c0"]["reason"]
    values = daemon.window(1)
    assert list(values) == ["cycles"]
    assert values["cycles"]["rate"] == approx(4 * HERTZ, rel=0.1)

    rival.kill()
    eventually(lambda: daemon.state("c0") == "ok")


def test_loose_events_are_regrouped_around_a_counter_that_is_taken_later(arm):
    daemon = arm.start("-e", cycle_events(COUNTERS))
    arm.occupy_counters("cycles:D")
    arm.run("sleep 3")
    eventually(lambda: [value.get("rate") for value in daemon.window(2).values()]
               == approx([4 * HERTZ] * COUNTERS, rel=0.2))


@pytest.mark.parametrize("reader", ["auto", "read"])
def test_starvation_is_reported_and_ends_without_a_spike(arm, reader):
    daemon = arm.start("-e", "cycles,cpu-clock", config=f"[daemon]\nreader = {reader}\n")
    rival = arm.occupy_counters(ALL_PINNED)
    starved_from = uptime(arm)
    eventually(lambda: daemon.state("cycles") == "not_counted")
    series = daemon.metrics()
    assert series['pmcmon_event_problem{event="cycles",state="not_counted"}'] == 1
    assert not any(name.startswith("pmc_cycles_total") for name in series)
    assert list(daemon.values()) == ["cpu-clock"]
    arm.run("sleep 2")
    starved = uptime(arm) - starved_from

    rival.kill()
    eventually(lambda: daemon.state("cycles") == "ok")
    values = daemon.window(1)
    assert values["cycles"]["rate"] == approx(4 * HERTZ, rel=0.1)
    # At most the sweep in which starvation began was scaled up over it.
    missing = values["cpu-clock"]["total"] - values["cycles"]["total"] / HERTZ
    assert missing > 4 * (starved - 1.5)


@pytest.mark.parametrize("reader", ["auto", "read"])
def test_a_pinned_event_that_found_no_counter_gets_one_later(arm, reader):
    rival = arm.occupy_counters(ALL_PINNED)
    daemon = arm.start("-e", "cycles/name=pinned/D,cpu-clock",
                       config=f"[daemon]\nreader = {reader}\n")
    eventually(lambda: daemon.state("pinned") == "not_counted")
    rival.kill()
    eventually(lambda: daemon.state("pinned") == "ok")
    arm.run("sleep 1")
    assert daemon.window(1)["pinned"]["rate"] == approx(4 * HERTZ, rel=0.1)


def test_the_default_configuration_leaves_every_counter_to_a_pinned_user(arm):
    arm.start()
    report = arm.run(f"perf stat -a -x, -e {ALL_PINNED} sleep 0.3").stderr
    assert [share for _, share in perf_counts(report)] == [100] * COUNTERS


@pytest.mark.parametrize("reader", ["auto", "read"])
def test_pause_gives_a_profiler_the_whole_pmu(arm, reader):
    daemon = arm.start("-e", f"{cycle_events(4)},{CALLS}", config=f"[daemon]\nreader = {reader}\n")
    assert min(share for _, share in perf_counts(arm.run(PROFILER).stderr)) < 90
    before = daemon.total("c0")

    report = daemon.ctl(f"pause -- sh -c 'rare_calls 1 500; {PROFILER}'").stderr
    assert [share for _, share in perf_counts(report)] == [100] * COUNTERS
    eventually(lambda: daemon.state("c0") == "ok")
    assert daemon.total("c0") > before
    assert daemon.total(CALLS) == 500


def test_counting_resumes_when_the_borrower_is_killed(arm):
    daemon = arm.start("-e", "cycles,cpu-clock")
    before = daemon.total("cycles")
    borrower = arm.spawn(f"{daemon.pmcctl} pause -- sh -c 'echo lent; exec sleep 1d'")
    borrower.wait_for_output("lent")
    assert daemon.state("cycles") == "paused"
    assert list(daemon.values()) == ["cpu-clock"]
    arm.run("sleep 2")

    borrower.signal("KILL")
    eventually(lambda: daemon.state("cycles") == "ok")
    values = daemon.window(1)
    assert values["cycles"]["rate"] == approx(4 * HERTZ, rel=0.1)
    assert before < values["cycles"]["total"] < (values["cpu-clock"]["total"] - 4 * 1.9) * HERTZ


def test_named_leases_nest_and_survive_a_restart(arm):
    daemon = arm.start("-e", "cycles,cpu-clock")
    for name in "one", "two", "one":
        daemon.ctl(f"pause --name {name}")
    daemon.job.kill()
    daemon.start()
    assert leases(daemon) == ["one", "two"]
    assert [share for _, share in perf_counts(arm.run(PROFILER).stderr)] == [100] * COUNTERS

    daemon.ctl("resume --name one")
    daemon.ctl("resume --name one")
    assert daemon.state("cycles") == "paused"
    daemon.ctl("resume --name two")
    assert daemon.window(1)["cycles"]["rate"] == approx(4 * HERTZ, rel=0.1)


def test_a_daemon_of_hardware_events_alone_starts_under_a_lease(arm):
    daemon = arm.start("-e", "cycles")
    daemon.ctl("pause --name job")
    daemon.stop()
    daemon.start()
    assert daemon.state("cycles") == "paused"


def test_an_ordinary_user_cannot_pause(arm):
    daemon = arm.start("-e", "cycles")
    daemon.ctl("pause --name mine", prefix=AS_NOBODY, status=1)
    assert daemon.state("cycles") == "ok"


class Slurm:
    """Runs the prolog and epilog as slurmd does: as root, with no PATH."""

    def __init__(self, guest, daemon):
        self.guest = guest
        self.daemon = daemon
        for script in "prolog", "epilog":
            guest.write(f"/run/{script}", (ROOT / "conf/slurm" / script).read_bytes())
            guest.run(f"chmod +x /run/{script}")

    def run(self, script, job, constraints="hwperf"):
        self.guest.run(f"env -i PMCMON_SOCKET={self.daemon.socket} SLURM_JOB_ID={job}"
                       f" SLURM_JOB_CONSTRAINTS='{constraints}' /run/{script}")


def test_slurm_lends_the_counters_to_the_jobs_that_ask(arm):
    daemon = arm.start("-e", "cycles")
    slurm = Slurm(arm, daemon)
    for job, constraints in enumerate(["(null)", "nohwperf", "hwperf", "[a|b]&hwperf*2"]):
        slurm.run("prolog", job, constraints)
    assert leases(daemon) == ["slurm-2", "slurm-3"]
    assert daemon.state("cycles") == "paused"
    for job in range(4):
        slurm.run("epilog", job)
    assert daemon.state("cycles") == "ok"


def test_slurm_scripts_succeed_and_keep_leases_true_while_the_daemon_is_down(arm):
    daemon = arm.start("-e", "cycles")
    slurm = Slurm(arm, daemon)
    slurm.run("prolog", 1)
    daemon.stop()
    slurm.run("epilog", 1)
    slurm.run("prolog", 2)
    daemon.start()
    assert leases(daemon) == ["slurm-2"]

    slurm.run("epilog", 2)
    daemon.stop()
    daemon.start()
    assert leases(daemon) == []
    assert daemon.state("cycles") == "ok"
