"""One binary's BPF programs and seccomp filter, on the kernels of other Debian suites.

$PMCMON_KERNELS names the suites. By default it is the oldest, whose kernel is Linux 5.10.
"""

import os

import pytest
from pytest import approx

from guest import images
from guest.lab import Guest
from guest.programs import CALLS, CPUS, eventually, with_capabilities
from guest.qemu import Model
from harness import PMCCTL, PMCMOND, WORKLOADS, strict_json

JOBS = "/sys/fs/cgroup/jobs"
BY_JOB = f"[cgroups]\nmatch = jobs/*\nevent = {CALLS}, cpu-clock\n"
TWO_GROUPS = f"{{{CALLS}}},{{page-faults}}"
# Software events alone are peeked at. With a member of another kind, a group goes to the batch.
READERS = {"peek": "", "batch": ",msr/tsc/"}


@pytest.fixture(scope="module",
                params=os.environ.get("PMCMON_KERNELS", images.OLDEST_SUITE).split())
def booted(request):
    if obstacle := images.obstacle("amd64"):
        pytest.skip(obstacle)
    model = Model("amd64", "-accel tcg,thread=single -smp 2", suite=request.param,
                  init="/usr/local/sbin/guest-init")
    programs = PMCMOND, PMCCTL, WORKLOADS / "rare_calls"
    guest = Guest(model, {f"usr/local/bin/{program.name}": program for program in programs})
    print("Linux", guest.sh("uname -r"))
    yield guest
    guest.power_off()


@pytest.fixture
def guest(booted):
    booted.run(f"mkdir {JOBS}")
    booted.undo.append(f"find {JOBS} -depth -type d -delete")
    yield booted
    booted.tidy()


def calls_in(job, cpu, count):
    return f"(mkdir -p {JOBS}/{job}; echo 0 >{JOBS}/{job}/cgroup.procs; rare_calls {cpu} {count})"


def by_cgroup(daemon, event=CALLS):
    return {domain["cgroup"]: domain["values"][event]["total"]
            for domain in daemon.json("cgroups")["domains"]}


def holds_program(guest, daemon, reader):
    """Only the batch has a map of programs, which is of type 3."""
    types = guest.sh(f"grep -h ^map_type /proc/{daemon.pid}/fdinfo/*").split()
    return daemon.json("status")["reader"] == "bpf" and ("3" in types) == (reader == "batch")


@pytest.mark.parametrize("reader", READERS)
def test_a_bpf_reader_counts_exactly(guest, reader):
    """Also after a CPU has been away."""
    other = READERS[reader]
    daemon = guest.start("-e", f"{{{CALLS}{other}}},{{page-faults{other}}}")
    guest.run("rare_calls 0 300; rare_calls 1 20")
    assert daemon.total(CALLS) == 320
    guest.run(f"echo 0 >{CPUS}/cpu1/online; echo 1 >{CPUS}/cpu1/online")
    daemon.ctl("reload")
    guest.run("rare_calls 1 1")
    assert daemon.total(CALLS) == 321
    assert holds_program(guest, daemon, reader)


@pytest.mark.parametrize("reader", READERS)
def test_a_bpf_reader_reads_more_counters_than_one_run_takes(guest, reader):
    groups = (",".join(f"{CALLS}/name=c{number}/" for number in range(first, first + 60))
              for first in range(0, 600, 60))
    daemon = guest.start("-e", ",".join(f"{{{group}{READERS[reader]}}}" for group in groups))
    guest.run("rare_calls 1 7")
    values = daemon.values()
    assert {values[f"c{number}"]["total"] for number in range(600)} == {7}
    assert holds_program(guest, daemon, reader)


@pytest.mark.timing
def test_ticks_leave_an_idle_cpu_alone(guest):
    """These kernel threads wake many times a second, and a CPU that runs one is not idle."""
    guest.run("for comm in $(grep -lE '^(rcu_sched|rcu_preempt|kdamond|kcompactd|ext4lazyinit)' "
              "/proc/[0-9]*/comm); do taskset -p -c 0 ${comm//[^0-9]}; done; taskset -p -c 0 $$")
    guest.undo.append("taskset -p -c 0,1 $$")
    daemon = guest.start("--interval", "50ms", config="[daemon]\nmin_interval = 0\n")
    guest.run(f"taskset -a -p -c 0 {daemon.pid}")
    sweeps, before = daemon.json("status")["cost"]["sweeps"], guest.function_calls()[1]
    guest.run("sleep 3")
    taken = guest.function_calls()[1] - before
    sweeps = daemon.json("status")["cost"]["sweeps"] - sweeps
    print(taken, "interrupts in", sweeps, "ticks")
    assert taken < sweeps / 2


def test_cgroups_old_new_and_gone_are_counted(guest):
    guest.run(f"mkdir {JOBS}/old")
    daemon = guest.start("-e", TWO_GROUPS, config=BY_JOB)
    guest.run(f"{calls_in('old', 0, 5)}; {calls_in('new', 1, 60)}; {calls_in('gone', 1, 700)};"
              f"rmdir {JOBS}/gone")
    expected = {"/jobs/old": 5, "/jobs/new": 60, "/jobs/gone": 700}
    assert by_cgroup(daemon).items() >= expected.items()
    assert daemon.json("status")["reader"] == "bpf"
    daemon.ctl("doctor")


def test_accounts_are_added_for_many_cgroups(guest):
    daemon = guest.start("-e", TWO_GROUPS, config=BY_JOB)
    guest.run(f"{calls_in('first', 0, 5)}; cd {JOBS} && seq 1900 | xargs mkdir; cd /;"
              f"{calls_in('last', 1, 60)}; {calls_in('first', 1, 2)}")
    assert by_cgroup(daemon).items() >= {"/jobs/first": 7, "/jobs/last": 60}.items()


def test_a_task_that_never_switches_is_charged_at_each_sweep(guest):
    daemon = guest.start("-e", TWO_GROUPS, config=BY_JOB)
    guest.run(f"mkdir {JOBS}/busy")
    guest.spawn(f"taskset -c 1 sh -c 'echo 0 >{JOBS}/busy/cgroup.procs; while :; do :; done'")
    eventually(lambda: by_cgroup(daemon, "cpu-clock").get("/jobs/busy", 0) > 2)
    usage = f"awk '/^usage_usec/ {{ print $2 }}' {JOBS}/busy/cpu.stat"
    before, ours, after = (int(guest.sh(f"busybox {usage}")), by_cgroup(daemon, "cpu-clock"),
                           int(guest.sh(f"busybox {usage}")))
    assert ours["/jobs/busy"] * 1e6 == approx((before + after) / 2, abs=after - before, rel=0.2)


def noted_sweeps(daemon):
    return daemon.json("status")["cost"]["noted_sweeps"]


def test_the_kernel_notes_ticks_if_it_has_timers_also_across_a_hotplug(guest):
    """The emulator is slow, so the daemon takes some that come late. Totals must not show which."""
    has_timers = not guest.sh("uname -r").startswith("5.10.")
    daemon = guest.start("--interval", "200ms", "-e", TWO_GROUPS,
                         config=f"[daemon]\nmin_interval = 0\n{BY_JOB}")
    for turn, (online, cpu) in enumerate(((1, 1), (0, 0), (1, 1)), 1):
        guest.run(f"echo {online} >{CPUS}/cpu1/online")
        daemon.ctl("reload")
        before = noted_sweeps(daemon)
        guest.run(f"{calls_in('a', cpu, 100)}; sleep 1")
        if has_timers:
            eventually(lambda before=before: noted_sweeps(daemon) > before)
        assert by_cgroup(daemon)["/jobs/a"] == daemon.total(CALLS) == 100 * turn
    assert bool(noted_sweeps(daemon)) == has_timers


def test_the_capabilities_of_the_unit_are_enough(guest):
    """With them alone, and its limit on locked memory, while the kernel keeps BPF from others."""
    guest.set("/proc/sys/kernel/unprivileged_bpf_disabled", 2)
    held = with_capabilities("perfmon", "bpf", "sys_admin", "dac_read_search")
    daemon = guest.start("-e", TWO_GROUPS, config=BY_JOB,
                         prefix=f"prlimit --memlock={64 << 20} {held}")
    guest.run(calls_in("a", 1, 11))
    assert by_cgroup(daemon)["/jobs/a"] == 11
    assert daemon.json("status")["reader"] == "bpf"


def test_sampling_works(guest):
    daemon = guest.start("-e", "page-faults")
    report = daemon.ctl(f"blame -e {CALLS} -- rare_calls 1 50").stdout
    assert "rare_calls" in report


def test_a_tracepoint_that_needs_schedstats_is_reported_until_the_remedy_is_applied(guest):
    event = "sched:sched_stat_wait"
    guest.set("/proc/sys/kernel/sched_schedstats", 0)
    daemon = guest.start("-e", event)
    assert daemon.total(event) == 0
    assert "kernel.sched_schedstats=1" in daemon.ctl("status").stdout
    assert "sysctl kernel.sched_schedstats=1" in daemon.ctl("doctor", status=1).stdout
    guest.run("echo 1 >/proc/sys/kernel/sched_schedstats")
    eventually(lambda: daemon.total(event) > 0)
    assert "schedstats" not in daemon.ctl("status").stdout + daemon.ctl("doctor").stdout


def cgroups_finding(daemon):
    [finding] = (finding for finding in daemon.json("doctor", status=1)["findings"]
                 if "cgroups" in finding["subjects"])
    return f"{finding['cause']} {finding['remedy']}"


def test_the_doctor_names_missing_btf_and_the_batch_reader_needs_none(guest):
    guest.run("mount -t tmpfs none /sys/kernel/btf")
    guest.undo.append("umount /sys/kernel/btf")
    daemon = guest.start("-e", TWO_GROUPS, config=BY_JOB)
    assert "CONFIG_DEBUG_INFO_BTF" in cgroups_finding(daemon)
    assert daemon.json("status")["reader"] == "bpf"


def test_the_doctor_names_the_limit_on_locked_memory(guest):
    if not guest.sh("uname -r").startswith("5.10."):
        pytest.skip("since Linux 5.11, BPF maps are not locked memory")
    held = with_capabilities("perfmon", "bpf", "sys_admin", "dac_read_search")
    daemon = guest.start("-e", TWO_GROUPS, config=BY_JOB, prefix=f"prlimit --memlock=65536 {held}")
    assert "LimitMEMLOCK" in cgroups_finding(daemon)


def test_one_command_or_cgroup_is_counted_across_a_hotplug_with_its_times(guest):
    daemon = guest.start("-e", "page-faults")
    guest.run(f"mkdir {JOBS}/one")
    script = (f"{calls_in('one', 1, 30)}; echo 0 >{CPUS}/cpu1/online; echo 1 >{CPUS}/cpu1/online; "
              f"{daemon.pmcctl} reload >/dev/null; sleep 0.5; {calls_in('one', 1, 4)}")
    for target in "--command", "-G jobs/one":
        report = daemon.ctl(f"stat --json {target} -e {CALLS},run-time,wait-time sh -c '{script}'")
        values = strict_json(report.stdout)["domains"][0]["values"]
        assert values[CALLS]["count"] == 34
        assert values["run-time"]["count"] > 0 and values["wait-time"]["count"] > 0
