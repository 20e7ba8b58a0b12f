"""The scheduler's times and the accounts behind them, on the real kernel and the simulated one."""

import contextlib
import os
import signal
import subprocess
import time

import pytest
from pytest import approx

from harness import PMCMOND, WORKLOADS, run, strict_json, wait_for
from known import CALL, KNOWN, WITHOUT
from stage import LOADS, Stage, host_shell

TIMES = "run-time", "wait-time", "wait-time-others", "throttled-time", "steal-time"
FRESH = "[daemon]\nmin_interval = 0\n"


def config(*matches, more=""):
    return FRESH + "[cgroups]\n" + "".join(f"match = {match}\n" for match in matches) + more


def values(daemon, top, name):
    [domain] = (domain for domain in daemon.call("Cgroups", path=top.name)["domains"]
                if domain["cgroup"] == f"/{top.name}/{name}")
    return domain["values"]


def pairs(daemon):
    return {(domain["cgroup"], domain["culprit"]): domain["values"]["wait-time"]["total"]
            for domain in daemon.call("Snapshot", by="wait")["domains"]}


def states(daemon):
    return {name: event["state"] for name, event in daemon.events().items()}


def make_stage(daemon, cgroup):
    pmcmond = daemon(config=config(f"{cgroup.name}/**"))
    return Stage(host_shell, pmcmond.socket, cgroup.parent, cgroup.name,
                 f"{WORKLOADS}/")


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def spinning(cgroup, *prefix):
    cgroup.mkdir(exist_ok=True)
    return running("taskset", "-c", 0, *prefix, KNOWN, "join", cgroup, "spin", 60000)


@pytest.mark.once
@pytest.mark.timing
@pytest.mark.parametrize("kind", LOADS)
def test_times_agree_with_schedstat_and_cpu_stat(daemon, cgroup, kind):
    if os.cpu_count() < 2:
        pytest.skip("it takes two CPUs")
    outcome = make_stage(daemon, cgroup).play(LOADS[kind], 0.7)
    assert outcome.ran == approx(outcome.kernel_ran, rel=0.02)
    assert outcome.waited + outcome.throttled == approx(outcome.kernel_delay, rel=0.02)
    assert sum(outcome.behind.values()) == approx(outcome.waited, rel=0.02)


@pytest.mark.timing
def test_a_task_that_is_still_waiting_shows(daemon, cgroup):
    """An idle-class task beside a busy one waits for about a second at a time."""
    pmcmond = daemon(config=config(f"{cgroup.name}/*"))
    with spinning(cgroup / "hog"), spinning(cgroup / "starved") as starved:
        wait_for(lambda: values(pmcmond, cgroup, "starved")["run-time"]["total"] > 0.01)
        os.sched_setscheduler(starved.pid, os.SCHED_IDLE, os.sched_param(0))

        def turns():
            with open(f"/proc/{starved.pid}/schedstat") as schedstat:
                return schedstat.read().split()[2]

        def wait_within_one_turn():
            turn, before = turns(), values(pmcmond, cgroup, "starved")["wait-time"]["total"]
            time.sleep(0.1)
            after = values(pmcmond, cgroup, "starved")["wait-time"]["total"]
            return turn == turns() and [after - before]

        assert wait_for(wait_within_one_turn)[0] >= 0.09
        assert pairs(pmcmond)[f"/{cgroup.name}/starved", f"/{cgroup.name}/hog"] > 0


def test_a_cpu_is_never_more_than_wholly_busy(daemon, cgroup):
    """A sweep reaches each CPU a little after it takes the time, and never equally late."""
    pmcmond = daemon(config=FRESH)
    if "ok" in (states(pmcmond).get(name) for name in ("msr/mperf/", "ref-cycles")):
        pytest.skip("this CPU has a counter for busy")
    with spinning(cgroup / "hog"):
        lines = pmcmond.ctl("watch", "-I", "10ms", "-n", "30", "--by", "cpu", "--json").stdout
    shares = [domain["metrics"]["busy"] for line in lines.splitlines()
              for domain in strict_json(line)["domains"]]
    assert 90 < max(shares) <= 100


@pytest.mark.timing
def test_the_clock_of_a_task_that_sleeps_a_lot_agrees_with_cpu_stat(daemon, cgroup):
    """The kernel charges a task from its wake-up, which can be a microsecond before the switch."""
    pmcmond = daemon(config=config(f"{cgroup.name}/*"))
    (cgroup / "sleepy").mkdir()
    script = (f"open('{cgroup}/sleepy/cgroup.procs', 'w').write('0')\n"
              "import time\nfor _ in range(3000): time.sleep(0.00005)")
    stolen = pmcmond.total("steal-time")
    run("/usr/bin/python3", "-Sc", script)
    used = int((cgroup / "sleepy/cpu.stat").read_text().split()[1]) / 1e6
    ours = values(pmcmond, cgroup, "sleepy")
    assert used * 0.98 - 3000 * 1.5e-6 <= ours["run-time"]["total"] <= used * 1.02
    assert ours["run-time"]["total"] <= ours["cpu-clock"]["total"]
    assert ours["cpu-clock"]["total"] <= used * 1.1 + pmcmond.total("steal-time") - stolen


@pytest.mark.timing
def test_work_in_a_cgroup_that_the_daemon_cannot_see_goes_to_its_ancestor(daemon, tracefs, cgroup):
    """It lies under a mount here, and deeper than the kernel searches level by level."""
    inner = cgroup.joinpath("a.service", *"n" * 80)
    inner.mkdir(parents=True)
    hide = ("unshare", "-m", "sh", "-ec", f'mount -t tmpfs none {cgroup}/a.service; exec "$@"', "-")
    pmcmond = daemon("-e", "cs", prefix=hide,
                     config=config(f"{cgroup.name}/*.service", more=f"event = {CALL}\n"))
    run(KNOWN, "join", cgroup / "a.service/n", "calls", 5, "join", inner, "calls", 60)
    assert values(pmcmond, cgroup, "a.service")[CALL]["total"] == 65


@pytest.mark.once
@pytest.mark.timing
def test_a_flood_of_unmatched_cgroups_takes_nothing_from_others(daemon, tracefs, cgroup):
    """There are more of them than accounts."""
    (cgroup / "user.slice").mkdir()
    pmcmond = daemon("-e", "cs", config=config(f"{cgroup.name}/*", more=f"event = {CALL}\n"))
    for number in range(16400):
        (cgroup / f"user.slice/{number}").mkdir()
    pmcmond.call("Status")
    (cgroup / "db.service").mkdir()
    run(KNOWN, "join", cgroup / "user.slice/16399", "calls", 3, "join", cgroup / "db.service",
        "calls", 40)
    assert [values(pmcmond, cgroup, name)[CALL]["total"]
            for name in ("user.slice", "db.service")] == [3, 40]
    assert pmcmond.call("Status")["cgroups"]["overflow"] == 0


@pytest.mark.once
@pytest.mark.parametrize("rows, count, spares", [(0, 1000, 1024), (0, 2000, 1024),
                                                 (600, 2000, 3072), (600, 3400, 3072)])
def test_cgroups_that_come_and_go_in_a_stall_are_followed_or_reported(daemon, cgroup, rows, count,
                                                                      spares):
    for number in range(rows):
        (cgroup / f"old{number}").mkdir()
    pmcmond = daemon("-e", "cs", config=config(f"{cgroup.name}/*", more="event = faults\n"))
    pmcmond.process.send_signal(signal.SIGSTOP)
    for number in range(count):
        (cgroup / str(number)).mkdir()
        (cgroup / str(number)).rmdir()
    pmcmond.process.send_signal(signal.SIGCONT)
    found = len(pmcmond.call("Cgroups", path=cgroup.name)["domains"]) - rows
    lost = pmcmond.metrics()["pmcmon_cgroups_lost"]
    assert found + lost >= count
    assert (found, lost) == (count, 0) if count < spares else lost >= count - spares
    assert ("faster than they could be followed" in pmcmond.log()) == (lost > 0)


def test_a_lost_notice_is_reported(simulated):
    daemon = simulated("-e", "cs", config=config("*.service"))
    daemon.scenario.set("notices 0\ncgroup a.service\ncgroup b.service")
    assert wait_for(lambda: daemon.metrics()["pmcmon_cgroups_lost"]) == 2
    assert "2 found late or never" in daemon.ctl("status").stdout


@pytest.mark.once
@pytest.mark.timing
@pytest.mark.parametrize("listed", ["", "event = context-switches, page-faults\n"])
def test_only_the_default_events_take_turns_in_a_storm_of_switches(daemon, cgroup, listed):
    for name in "ab":
        (cgroup / name).mkdir()
    pmcmond = daemon(config=config(f"{cgroup.name}/*", more=listed))
    with pmcmond.connect() as connection:
        connection.call("Mark", by="cgroup")
        run("taskset", "-c", 0, KNOWN, "join", cgroup / "a", "child", cgroup / "b",
            "bounce", 100000)
        [counted] = (domain["values"]
                     for domain in connection.call("Measure", by="cgroup")["domains"]
                     if domain["cgroup"] == f"/{cgroup.name}/a")
    cost = pmcmond.call("Status")["cost"]
    switches = counted["context-switches"]
    assert counted["run-time"]["coverage"] == 1 and cost["hook_share"] > 0
    if listed:
        assert switches["coverage"] == 1 and switches["count"] == approx(100000, rel=0.02)
    else:
        assert switches["coverage"] < 0.9 and 0 < cost["reads_share"] <= 0.01
        assert switches["count"] == approx(100000, rel=0.25)


def test_the_times_are_listed_and_stay_with_no_match(daemon, cgroup):
    pmcmond = daemon(config=config("off"))
    assert set(TIMES) <= set(pmcmond.ctl("list", "time").stdout.split())
    assert {name: state for name, state in states(pmcmond).items() if name in TIMES} == {
        name: "ok" for name in TIMES if name != "wait-time-others"}
    with spinning(cgroup), spinning(cgroup):
        wait_for(lambda: pmcmond.total("wait-time") > 0.05)


def test_they_need_no_perf_event_and_serve_a_caller_and_a_formula(daemon):
    pmcmond = daemon("-e", "run-time", config=f"{FRESH}[metric ran]\nformula = run\\-time * 2\n")
    assert pmcmond.call("Status")["counters"] == 0
    with pmcmond.connect() as connection:
        connection.call("Mark", events=["{Run-Time,cs}", "wait-time"], by="system")
        run(KNOWN, "spin", 50)
        [domain] = connection.call("Measure", by="system")["domains"]
    assert domain["values"]["Run-Time"]["count"] >= 0.049 and "wait-time" in domain["values"]
    [domain] = pmcmond.call("Snapshot", by="system")["domains"]
    assert domain["metrics"]["ran"] > 0


def test_what_makes_no_sense_is_refused_by_name(daemon):
    pmcmond = daemon("-e", "cs, run-time:u, wait-time-others")
    reasons = {event["name"]: event.get("reason") for event in pmcmond.call("Status")["events"]}
    assert "modifier" in reasons["run-time:u"] and "no cgroups" in reasons["wait-time-others"]
    assert "cannot be sampled" in pmcmond.ctl("blame", "-e", "run-time", "--", "true",
                                              status=None).stderr
    pmcmond.config.write_text(config("*", more="event = steal-time\n"))
    assert "no cgroup can be charged" in run(PMCMOND, "-c", pmcmond.config, "--check",
                                             status=None).stderr


@pytest.mark.timing
def test_without_bpf_they_come_from_proc(daemon):
    pmcmond = daemon("-e", ",".join(TIMES), config=config("*"), prefix=(WITHOUT, "bpf"))
    assert [name for name in TIMES if states(pmcmond)[name] == "ok"] == [
        "run-time", *["wait-time"] * os.path.exists("/proc/schedstat"), "steal-time"]
    start, before = time.monotonic(), pmcmond.total("run-time")
    run(KNOWN, "spin", 300)
    rise = pmcmond.total("run-time") - before
    assert 0.25 <= rise <= (time.monotonic() - start + 0.02) * os.cpu_count()


def test_totals_go_on_when_a_reload_replaces_the_hook(simulated):
    daemon = simulated(config=config("*.service"), scenario="""
        cgroup a.service 0.5
        cgroup b.service 0.25
        wait a.service b.service 0.2
        steal 0.1""")

    def waits_per_steal():
        [domain] = daemon.call("Snapshot", by="system")["domains"]
        return domain["values"]["wait-time"]["total"] / domain["values"]["steal-time"]["total"]

    wait_for(lambda: daemon.total("wait-time") > 0.1)
    before = pairs(daemon)["/a.service", "/b.service"]
    daemon.config.write_text(config("*.service", more="event = cs\n"))
    daemon.ctl("reload")
    assert pairs(daemon)["/a.service", "/b.service"] >= before
    assert waits_per_steal() == approx(2, rel=0.001)
    daemon.config.write_text(config("off"))
    daemon.ctl("reload")
    assert waits_per_steal() == approx(2, rel=0.001)


def test_culprits_that_do_not_fit_are_others_and_a_large_one_gets_a_place(simulated):
    small = "".join(f"cgroup c{number}\nwait v c{number} 0.02\n" for number in range(40))
    daemon = simulated(config=config("*"), scenario=f"cgroup v\ncgroup late\n{small}")
    time.sleep(0.3)
    assert len(pairs(daemon)) == 16 + 1 and pairs(daemon)["/v", "(others)"] > 0
    daemon.scenario.set(f"cgroup v\ncgroup late\n{small}wait v late 5")
    wait_for(lambda: ("/v", "/late") in pairs(daemon))
    assert len(pairs(daemon)) == 16 + 1


@pytest.mark.timing
def test_small_culprits_that_come_later_are_named_together_and_no_wait_is_lost(simulated):
    cgroups = "cgroup v\n" + "".join(f"cgroup c{number}\n" for number in range(8))
    daemon = simulated(config=config("*"), scenario=f"{cgroups}wait v c0 0.3")
    wait_for(lambda: pairs(daemon).get(("/v", "/c0"), 0) > 0.1)
    daemon.scenario.set(cgroups + "".join(f"wait v c{number} 0.001\n" for number in range(8)))
    wait_for(lambda: ("/v", "(others)") in pairs(daemon))
    assert len(pairs(daemon)) == 4 + 1
    wait_for(lambda: len(pairs(daemon)) == 8 + 1, timeout=15)
    reading = daemon.call("Delays")
    victim = reading["domains"][0]
    blamed = sum(culprit["seconds"] for culprit in victim["behind"])
    assert blamed == approx(victim["values"]["wait-time"]["rate"] * reading["window_seconds"])


def test_culprits_of_next_to_nothing_stay_unnamed_even_beside_a_large_one(simulated):
    tiny = "".join(f"cgroup c{number}\nwait v c{number} 0.000001\n" for number in range(12))
    daemon = simulated(config=config("*"), scenario=f"cgroup v\ncgroup late\n{tiny}")
    time.sleep(0.3)
    assert len(pairs(daemon)) == 4 + 1
    daemon.scenario.set(f"cgroup v\ncgroup late\n{tiny}wait v late 0.5")
    wait_for(lambda: pairs(daemon).get(("/v", "/late"), 0) > 0.1)
    assert len(pairs(daemon)) == 4 + 1 + 1
