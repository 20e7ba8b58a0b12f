"""The Debian package and its units, under real systemd."""

import re

import pytest

from guest.lab import payload
from guest.programs import AS_NOBODY, CALLS, CPUS, eventually
from harness import run

UNITS = "pmcmond.service pmcmond.socket pmcmond-metrics.socket"
CURL_COULD_NOT_CONNECT = 7
CAP_DAC_READ_SEARCH, CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = (1 << bit for bit in (2, 21, 38, 39))


def process_status(guest, pid):
    return dict(re.findall(r"^(\w+):\s*(.*)$", guest.sh(f"cat /proc/{pid}/status"), re.M))


def test_the_installed_package_counts_for_an_ordinary_user(x86, service):
    assert x86.sh("cat /proc/sys/kernel/perf_event_paranoid") == "3"
    assert service.property("ActiveState") == "active"
    assert x86.sh(f"systemctl is-enabled {UNITS}").split() == ["enabled", "enabled", "disabled"]
    assert re.search(r"^context-switches .*/s", x86.sh(f"{AS_NOBODY} pmcctl show"), re.M)
    assert service.metrics()['pmc_context_switches_total{package="0"}'] > 0


def test_the_package_is_clean_under_lintian(x86):
    package = payload("amd64")["root/pmcmon.deb"]
    assert run("lintian", "--fail-on=error,warning", package, timeout=300).stdout == ""


def test_the_units_are_valid_and_hardened(x86):
    assert x86.sh(f"systemd-analyze verify --man=no {UNITS} 2>&1") == ""
    print(x86.sh("systemd-analyze security --threshold=25 pmcmond.service | tail -n 1"))


def test_only_the_helper_holds_the_wide_capabilities(x86, service):
    pid = service.property("MainPID")
    [helper] = x86.sh(f"cat /proc/{pid}/task/{pid}/children").split()
    for process, held in ((pid, CAP_BPF),
                          (helper, CAP_PERFMON | CAP_BPF | CAP_SYS_ADMIN | CAP_DAC_READ_SEARCH)):
        status = process_status(x86, process)
        assert "0" not in status["Uid"].split()
        assert int(status["CapPrm"], 16) == held
        assert int(status["CapInh"], 16) & ~held == 0
        assert status["NoNewPrivs"] == "1"
    filters = [int(process_status(x86, process)["Seccomp_filters"]) for process in (pid, helper)]
    assert filters[0] == filters[1] + 1


def test_systemd_starts_the_daemon_again_when_its_helper_is_killed(x86, service):
    """No caller is needed for that, and an ordinary user's `list` works afterwards."""
    pid = service.property("MainPID")
    service.systemctl("reset-failed")
    x86.run(f"kill -KILL $(</proc/{pid}/task/{pid}/children)")
    eventually(lambda: service.property("MainPID") not in (pid, "0"))
    assert "the helper process" in service.log()
    assert "page-faults" in service.ctl("list", prefix=AS_NOBODY).stdout


def test_without_cap_sys_admin_it_counts_at_paranoid_level_2(x86, service):
    x86.set("/proc/sys/kernel/perf_event_paranoid", 2)
    service.configure(f"[events]\nevent = {CALLS}\n")
    service.override("AmbientCapabilities=~CAP_SYS_ADMIN\nCapabilityBoundingSet=~CAP_SYS_ADMIN")
    assert "cap_sys_admin" not in service.property("CapabilityBoundingSet")
    x86.run("rare_calls 5 20")
    assert service.total(CALLS) == 20


def test_tls_works_in_the_sandbox_with_keys_that_only_root_may_read(x86, service, scratch):
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
        "-keyout", scratch / "key", "-out", scratch / "certificate")
    (scratch / "token").write_text("open-sesame\n")
    for name in "key", "certificate", "token":
        x86.write(f"/etc/tls/{name}", (scratch / name).read_bytes())
    x86.run("chmod 600 /etc/tls/{key,token}")
    service.configure("[daemon]\ntls_certificate = /etc/tls/certificate\ntls_key = /etc/tls/key\n"
                      "bearer_token_file = /etc/tls/token\n")
    service.systemctl("reload pmcmond")

    curl = "curl -sS --cacert /etc/tls/certificate https://localhost:10762/metrics"
    assert "pmc_page_faults_total" in x86.sh(f"{curl} --oauth2-bearer open-sesame")
    assert x86.sh(f"{curl} -o /dev/null -w '%{{http_code}}'") == "401"


def test_the_sandbox_allows_tracepoints_bpf_hotplug_and_the_doctor(x86, service):
    service.configure(f"[daemon]\ninterval = off\n[events]\nevent = {{{CALLS}}}, {{page-faults}}\n")
    service.systemctl("reload pmcmond")
    x86.run(f"rare_calls 5 20; echo 0 >{CPUS}/cpu5/online; echo 1 >{CPUS}/cpu5/online;"
            "sleep 1; rare_calls 5 3")
    assert service.total(CALLS) == 23
    assert service.json("status")["reader"] == "bpf"
    assert "sched:sched_switch" in service.ctl("list sched:").stdout
    service.ctl("doctor")


def test_reload_keeps_totals_and_a_bad_file_fails_it_with_the_cause(x86, service):
    service.configure(f"[events]\nevent = {CALLS}\n")
    service.systemctl("reload pmcmond")
    pid = service.property("MainPID")
    x86.run("rare_calls 1 500")

    service.configure(f"[events]\nevent = {CALLS}\n[daemon]\nintervall = 2s\n")
    service.systemctl("reload pmcmond", status=1)
    assert re.search(r"test\.conf:4.*intervall", service.log())
    assert service.property("ActiveState") == "active"

    service.configure(f"[events]\nevent = {CALLS}, major-faults\n")
    service.systemctl("kill --kill-whom=main --signal=HUP pmcmond")
    eventually(lambda: "major-faults" in service.events())
    assert service.total(CALLS) == 500
    assert service.property("MainPID") == pid
    assert service.property("ActiveState") == "active"


def test_a_bad_file_fails_the_start_once(service):
    service.configure("[daemon]\nintervall = 2s\n")
    service.systemctl("restart pmcmond", status=1)
    assert service.property("ActiveState") == "failed"
    assert service.property("ExecMainStatus") == "2"


def test_a_caller_on_either_socket_starts_the_daemon(x86, service):
    service.systemctl("stop pmcmond.service")
    assert service.json("show", prefix=AS_NOBODY)["packages"] == 2

    service.systemctl("stop pmcmond.service")
    service.systemctl("start pmcmond-metrics.socket")
    assert service.property("ActiveState") == "inactive"
    assert 'pmc_page_faults_total{package="1"}' in service.metrics()
    service.ctl("reload")
    assert 'pmc_page_faults_total{package="1"}' in service.metrics()


def test_sigkill_brings_a_new_start_time_and_keeps_the_leases(x86, service):
    service.ctl("pause --name job")
    x86.undo.append("pmcctl resume --name job")
    started = service.json("show")["started_usec"]
    process_start = service.metrics()["process_start_time_seconds"]

    service.systemctl("kill --kill-whom=main --signal=KILL pmcmond")
    eventually(lambda: service.property("NRestarts") == "1")
    status = service.json("status")
    assert status["started_usec"] > started
    assert service.metrics()["process_start_time_seconds"] > process_start
    assert [lease["name"] for lease in status["leases"]] == ["job"]


@pytest.mark.slow
def test_the_watchdog_spares_an_idle_daemon_and_replaces_a_hung_one(x86, service):
    service.configure("[daemon]\ninterval = off\n")
    service.override("WatchdogSec=3s")
    pid = service.property("MainPID")
    x86.run("sleep 7")
    assert service.property("MainPID") == pid

    x86.run(f"kill -STOP {pid}")
    eventually(lambda: service.property("MainPID") not in (pid, "0"))
    assert service.json("status")["pid"] != int(pid)
    assert "Watchdog timeout" in service.log()


def test_the_death_of_the_helper_does_not_end_counting_for_good(x86, service):
    pid = service.property("MainPID")
    service.configure(f"[events]\nevent = {CALLS}\n")
    x86.run(f"kill -KILL $(</proc/{pid}/task/{pid}/children)")
    eventually(lambda: service.ctl("reload", status=None).returncode == 0
               and service.state(CALLS) == "ok")


def test_a_stop_does_not_wait_for_tracepoints_to_close(x86, service):
    """Closing them in turn takes this guest's kernel over ten seconds."""
    service.configure("[events]\nevent = syscalls:sys_enter_[a-m]*\n")
    service.systemctl("restart pmcmond", timeout=300)
    assert len(service.events()) > 100
    service.systemctl("stop pmcmond.service")
    stopping, stopped = (int(service.property(f"{moment}TimestampMonotonic"))
                         for moment in ("ActiveExit", "InactiveEnter"))
    assert service.property("Result") == "success"
    assert stopped - stopping < 5e6


def test_messages_reach_the_journal_with_their_priority(x86, service):
    service.configure("[events]\nevent = page-faults, no-such-event\n")
    service.systemctl("reload pmcmond")
    warnings = x86.sh("journalctl --sync; journalctl _COMM=pmcmond --priority=warning -o cat")
    assert "no-such-event" in warnings
    assert "reloaded" not in warnings.splitlines()


def test_the_unit_works_with_cgroups_on(x86, service):
    service.configure(f"[cgroups]\nmatch = system.slice/*.service\nevent = {CALLS}\n")
    service.systemctl("reload pmcmond")
    assert service.json("status")["cgroups"]["state"] == "ok"
    for _ in range(2):
        x86.run("systemd-run --quiet --wait --unit=caller rare_calls 6 400")
    name = 'pmc_cgroup_syscalls_sys_enter_sched_rr_get_interval_total'
    assert service.metrics()[f'{name}{{cgroup="/system.slice/caller.service"}}'] == 800


@pytest.mark.slow
def test_an_upgrade_restarts_the_daemon_and_keeps_both_sockets(x86, service):
    service.systemctl("stop pmcmond")
    service.systemctl("start pmcmond-metrics.socket pmcmond")
    pid = service.json("status")["pid"]
    x86.run("dpkg --install /root/pmcmon.deb")
    assert x86.sh(f"systemctl is-active {UNITS}").split() == ["active"] * 3
    assert service.json("status")["pid"] != pid
    assert service.metrics()


def test_the_service_asks_for_amd_uncore_and_starts_without_it(x86, service):
    """The guest has no such module. A stand-in for modprobe notes what it is asked, and fails."""
    x86.write("/sbin/modprobe", '#!/bin/sh\necho "$@" >/run/modprobe.arguments\nexit 1\n')
    x86.undo.append("rm /sbin/modprobe; systemctl mask modprobe@.service")
    x86.run("chmod +x /sbin/modprobe; systemctl unmask modprobe@.service")
    service.systemctl("restart pmcmond")
    assert x86.sh("cat /run/modprobe.arguments").split()[-1] == "amd_uncore"
    assert service.property("ActiveState") == "active"
    assert "modprobe" not in x86.sh("systemctl --failed")


@pytest.mark.slow
def test_purging_the_package_stops_and_removes_it(x86):
    """That includes the metrics socket, which only the operator turns on, and the named leases."""
    x86.reusable = False
    x86.run("systemctl stop pmcmond && systemctl enable --now pmcmond-metrics.socket pmcmond")
    x86.run("pmcctl pause --name job")
    x86.run("dpkg --purge pmcmon")
    x86.run("pgrep -x pmcmond", status=1)
    x86.run("curl -s --max-time 20 127.0.0.1:10762/metrics", status=CURL_COULD_NOT_CONNECT)
    assert x86.sh("systemctl list-units --all --no-legend 'pmcmond*'") == ""
    assert x86.sh("find /etc /usr/sbin /usr/bin /usr/lib/systemd -name '*pmc*'") == ""
    x86.run("test ! -e /run/pmcmon")


def test_the_service_counts_roots_command_a_process_and_a_unit_but_for_no_one_else(x86, service):
    """Its /proc hides other users' processes, and perf_event_paranoid is 3."""
    assert service.ctl(f"stat -x, --command -e {CALLS} rare_calls 0 12").stderr.startswith("12,")
    for target in "-p 1", "-G init.scope":
        report = service.ctl(f"stat -x, {target} -e task-clock,run-time systemctl show pmcmond")
        assert [float(line.split(",")[0]) > 0 for line in report.stderr.splitlines()] == [True] * 2
    assert "only root" in service.ctl("stat --command true", prefix=AS_NOBODY, status=1).stderr
