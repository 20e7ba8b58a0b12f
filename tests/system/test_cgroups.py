"""Counts per cgroup, on the real kernel.

Tests of exact counts are marked `timing`: some hosts' kernels do not run BPF programs at every
context switch, which now and then puts one time slice in the wrong cgroup.
"""

import os
import signal
import subprocess
import time

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import NOBODY, PMCMOND, VarlinkError, run, wait_for
from known import CALL, KNOWN, WITHOUT


def config(*matches, events=CALL, more=""):
    lines = "".join(f"match = {match}\n" for match in matches)
    return f"[daemon]\nmin_interval = 0\n[cgroups]\n{lines}event = {events}\n{more}"


def work(path, *steps):
    path.mkdir(parents=True, exist_ok=True)
    run(KNOWN, "join", path, *steps)


def rows(daemon, top):
    """By path below `top`."""
    return {domain["cgroup"].removeprefix(f"/{top.name}"): domain
            for domain in daemon.call("Cgroups", path=top.name)["domains"]}


def totals(daemon, top, event=CALL):
    return {path: domain["values"][event]["total"] for path, domain in rows(daemon, top).items()}


@pytest.mark.timing
def test_work_goes_to_the_deepest_match_and_sums_are_right(daemon, tracefs, cgroup):
    (cgroup / "old.service").mkdir()
    pmcmond = daemon("-e", "cs",
                     config=config(f"{cgroup.name}/*.service", f"{cgroup.name}/**/job[0-9]"))
    work(cgroup / "old.service", "calls", 1)
    work(cgroup / "old.service/inner", "calls", 20)
    work(cgroup / "old.service/inner/job1", "calls", 300)
    work(cgroup / "job2", "calls", 4000)
    work(cgroup / "slice/deep.service", "calls", 50000)
    assert totals(pmcmond, cgroup) == {"/old.service": 21, "/old.service/inner/job1": 300,
                                       "/job2": 4000}
    metrics = pmcmond.metrics()
    assert sum(value for name, value in metrics.items()
               if name.startswith("pmc_cgroup_")) == 54321 == pmcmond.total(CALL)


@pytest.mark.timing
def test_page_faults_land_in_their_cgroup_and_no_other(daemon, cgroup):
    pmcmond = daemon(config=config(f"{cgroup.name}/*", events="page-faults"))
    for name in "ab":
        (cgroup / name).mkdir()
    run(KNOWN, "faults", 7000, "join", cgroup / "a", "faults", 20000)
    run(KNOWN, "join", cgroup / "b", "faults", 3000)
    faults = totals(pmcmond, cgroup, "page-faults")
    assert faults == pytest.approx({"/a": 20000, "/b": 3000}, abs=50)


@pytest.mark.timing
@pytest.mark.parametrize("reader", ["auto", "read"])
def test_clock_agrees_with_cpu_stat_even_without_a_switch(daemon, cgroup, reader):
    pmcmond = daemon("-e", "{cs},{faults}", config=config(f"{cgroup.name}/*", events="cpu-clock",
                                                          more=f"[daemon]\nreader = {reader}\n"))
    (cgroup / "busy").mkdir()

    def used():
        return int((cgroup / "busy/cpu.stat").read_text().split()[1]) / 1e6

    def stolen():
        with open("/proc/stat") as stat:
            return int(stat.readline().split()[8]) / os.sysconf("SC_CLK_TCK")

    stolen_before = stolen()
    # Pinned, because cpu.stat also charges a task for the wake-up of an idle CPU that it moves to.
    with subprocess.Popen(["taskset", "-c", "0", KNOWN, "join", cgroup / "busy", "spin", "1000"]):
        wait_for(lambda: used() > 0.3)
        least = used()
        assert totals(pmcmond, cgroup, "cpu-clock")["/busy"] >= least * 0.98
    # cpu.stat leaves out what a hypervisor stole, and the clock does not.
    clock = totals(pmcmond, cgroup, "cpu-clock")["/busy"]
    assert used() * 0.98 <= clock <= used() * 1.02 + stolen() - stolen_before


@pytest.mark.timing
def test_short_lives_are_counted_and_linger_and_a_path_goes_on(daemon, tracefs, cgroup):
    pmcmond = daemon("--interval", "off", config=config(f"{cgroup.name}/*", more="linger = 1s\n"))
    pmcmond.process.send_signal(signal.SIGSTOP)
    for count in 5, 70:
        work(cgroup / "job", "calls", count)
        (cgroup / "job").rmdir()
    pmcmond.process.send_signal(signal.SIGCONT)
    assert totals(pmcmond, cgroup) == {"/job": 75}
    wait_for(lambda: rows(pmcmond, cgroup)["/job"].get("gone"))
    work(cgroup / "job", "calls", 100)
    assert totals(pmcmond, cgroup) == {"/job": 175} and "gone" not in rows(pmcmond, cgroup)["/job"]
    (cgroup / "job").rmdir()
    removed = time.monotonic()
    wait_for(lambda: not rows(pmcmond, cgroup))
    assert time.monotonic() - removed >= 1


@pytest.mark.timing
def test_cgroups_made_faster_than_it_hears_are_found(daemon, tracefs, cgroup):
    pmcmond = daemon(config=config(f"{cgroup.name}/*"))
    pmcmond.process.send_signal(signal.SIGSTOP)
    for number in range(2500):
        (cgroup / str(number)).mkdir()
    pmcmond.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(rows(pmcmond, cgroup)) == 2500)
    work(cgroup / "2499", "calls", 9)
    assert totals(pmcmond, cgroup)["/2499"] == 9


@pytest.mark.timing
def test_reload_keeps_totals(daemon, tracefs, cgroup):
    pmcmond = daemon("-e", "cs", config="")
    expected = 0
    for events, match in (CALL, "*"), (f"faults,{CALL}", "*"), (f"faults,{CALL}", "a"), (CALL, "a"):
        pmcmond.config.write_text(config(f"{cgroup.name}/{match}", events=events))
        pmcmond.call("Reload")
        work(cgroup / "a", "calls", 10)
        expected += 10
        assert totals(pmcmond, cgroup) == {"/a": expected}
    pmcmond.config.write_text("")
    pmcmond.call("Reload")
    assert not any("cgroup" in name for name in pmcmond.metrics())


@pytest.mark.timing
def test_any_name_stays_text_and_labels_come_from_the_path(daemon, tracefs, cgroup):
    pmcmond = daemon(config=config(f"{cgroup.name}/*", more="label = job job_([0-9]+)\n"))
    for name in b'a\\x2db "q" \xff\x1b[31m \xc3\xa9', b"job_17":
        work(cgroup / os.fsdecode(name), "calls", 3)
    odd = '/a\\x5cx2db "q" \\xff\\x1b[31m é'
    assert totals(pmcmond, cgroup) == {odd: 3, "/job_17": 3}
    assert rows(pmcmond, cgroup)["/job_17"]["labels"] == {"job": "17"}
    body = pmcmond.get("/metrics", Accept="application/openmetrics-text").body.decode()
    [family] = (family for family in text_string_to_metric_families(body)
                if family.name.startswith("pmc_cgroup_syscalls_"))
    assert [sample.labels for sample in family.samples if sample.value == 3] == [
        {"cgroup": f"/{cgroup.name}{odd}"}, {"cgroup": f"/{cgroup.name}/job_17", "job": "17"}]


@pytest.mark.timing
def test_counts_go_on_when_the_accounts_are_added_to(daemon, tracefs, cgroup):
    pmcmond = daemon(config=config(f"{cgroup.name}/*", events=f"{CALL}, page-faults"))
    work(cgroup / "first", "calls", 5)
    for number in range(1900):
        (cgroup / str(number)).mkdir()
        if number == 1000:  # No more are promised an account before the daemon has run.
            pmcmond.call("Cgroups")
    work(cgroup / "last", "calls", 60)
    work(cgroup / "first", "calls", 2)
    assert {path: total for path, total in totals(pmcmond, cgroup).items()
            if total} == {"/first": 7, "/last": 60}


@pytest.mark.timing
def test_past_the_limit_the_rest_are_one(daemon, tracefs, cgroup):
    for number in range(4096):
        (cgroup / str(number)).mkdir()
    pmcmond = daemon(config=config(f"{cgroup.name}/*", more="linger = 0\n"))
    for name in "late", "later":
        work(cgroup / name, "calls", 8)
    reading = pmcmond.call("Cgroups")
    assert reading["overflow"] == 2 == pmcmond.metrics()["pmcmon_cgroups_overflow"]
    assert [d["values"][CALL]["total"]
            for d in reading["domains"] if d["cgroup"] == "(overflow)"] == [16]
    for name in "01":
        (cgroup / name).rmdir()
    wait_for(lambda: "/later" in rows(pmcmond, cgroup))


@pytest.mark.timing
def test_deep_nests_go_to_their_ancestor(daemon, tracefs, cgroup):
    pmcmond = daemon(config=config(f"{cgroup.name}/**"))
    work(cgroup.joinpath(*["n" * 199] * 12), "calls", 5)
    assert sorted(totals(pmcmond, cgroup).items())[-1] == (("/" + "n" * 199) * 5, 5)


@pytest.mark.timing
def test_inside_a_cgroup_namespace(daemon, tracefs, cgroup, scratch):
    (cgroup / "inside").mkdir()
    (scratch / "mount").mkdir()
    script = (f'echo 0 >{cgroup}/inside/cgroup.procs; '
              'exec unshare -Cm sh -c \'umount -l -a -t cgroup2; '
              f'mount -t cgroup2 none {scratch}/mount; exec "$@"\' - "$@"')
    pmcmond = daemon(config=config("*"), prefix=("sh", "-c", script, "-"))
    work(cgroup / "inside/job", "calls", 6)
    work(cgroup / "outside", "calls", 50)
    assert {d["cgroup"]: d["values"][CALL]["total"]
            for d in pmcmond.call("Cgroups")["domains"]} == {"(unmatched)": 50, "/job": 6}
    pmcmond.stop()


def test_without_bpf_it_says_why_and_the_rest_runs(daemon, cgroup):
    pmcmond = daemon("-e", "cs", config=config("*", events="faults"), prefix=(WITHOUT, "bpf"))
    cgroups = pmcmond.call("Status")["cgroups"]
    assert cgroups["state"] == "denied" and "seccomp" in cgroups["reason"]
    assert "SystemCallFilter=bpf" in pmcmond.ctl("doctor", status=1).stdout
    assert pmcmond.metrics()['pmcmon_cgroups_problem{state="denied"}'] == 1
    assert pmcmond.total("faults") > 0
    assert "cgroups are denied" in run(WITHOUT, "bpf", PMCMOND, "-c", pmcmond.config, "-e", "cs",
                                       "--check", status=1).stderr


def test_strangers_see_cgroups_only_while_http_is_on(daemon, cgroup):
    with daemon(config=config("*", events="cs")).connect(uid=NOBODY) as stranger:
        assert stranger.call("Cgroups")["by"] == "cgroup"
    with daemon("--listen", "off", config=config("*", events="cs")).connect(uid=NOBODY) as stranger:
        with pytest.raises(VarlinkError, match="PermissionDenied"):
            stranger.call("Cgroups")


def test_off_it_attaches_no_program(daemon):
    pid = daemon("-e", "cs").pid
    assert not any("link" in os.readlink(entry)
                   for entry in os.scandir(f"/proc/{pid}/fd") if os.path.exists(entry))
