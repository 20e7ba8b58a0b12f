"""Hardware counts per cgroup, against perf's own cgroup events."""

from pytest import approx

from guest.programs import CALLS, CPUS, HERTZ, cycle_events, eventually, perf_counts

JOBS = "/sys/fs/cgroup/jobs"
SPIN = "for ((i = 0; i < 20000; i++)); do :; done"


def start(guest, events):
    guest.run(f"mkdir -p {JOBS}/a {JOBS}/b")
    guest.undo.append(f"rmdir {JOBS}/a {JOBS}/b {JOBS}")
    return guest.start("-e", "cycles", config=f"[cgroups]\nmatch = jobs/*\nevent = {events}\n")


def inside(job, script):
    return f"(echo 0 >{JOBS}/{job}/cgroup.procs; {script})"


def values(daemon, job):
    return daemon.json(f"cgroups /jobs/{job}")["domains"][0]["values"]


def test_cycles_agree_with_perf(arm_exact):
    daemon = start(arm_exact, "cycles")
    arm_exact.write("/run/work", f"{inside('a', f'{SPIN}; {SPIN}')} & {inside('b', SPIN)}; wait")
    perf = "perf stat -a -x, -e cycles,cycles -G jobs/a,jobs/b"
    report = arm_exact.run(f"{perf} bash /run/work").stderr
    ours = [values(daemon, job)["cycles"]["total"] for job in "ab"]
    assert ours == approx([count for count, _ in perf_counts(report)], rel=0.01)


def test_multiplexed_cycles_are_scaled_to_the_cgroups_time(arm):
    daemon = start(arm, f"cpu-clock,{cycle_events(10)}")
    arm.run(inside("a", "; ".join([SPIN] * 6)))
    counted = values(daemon, "a")
    seconds = counted.pop("cpu-clock")["total"]
    assert [value["total"] for value in counted.values()] == approx([seconds * HERTZ] * 10, rel=0.1)


def test_attribution_goes_on_through_hotplug_reload_and_pause(arm):
    daemon = start(arm, f"cycles,{CALLS}")
    calls = inside("a", "rare_calls 3 100")
    arm.run(f"{calls}; echo 0 >{CPUS}/cpu3/online; echo 1 >{CPUS}/cpu3/online; sleep 1; {calls}")
    daemon.ctl("reload")
    arm.run(calls)
    before = values(daemon, "a")["cycles"]["total"]

    daemon.ctl("pause --name profiler")
    arm.run(f"{calls}; {inside('b', SPIN)}")
    assert "cycles" not in values(daemon, "a")
    daemon.ctl("resume --name profiler")
    arm.run(calls)

    after = eventually(lambda: "cycles" in (counted := values(daemon, "a")) and counted)
    assert after[CALLS]["total"] == 500
    assert after["cycles"]["total"] > before
    assert values(daemon, "b")["cycles"]["total"] == 0
