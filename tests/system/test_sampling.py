"""`pmcctl record` and `pmcctl blame` against the real kernel, checked by known work and by perf."""

import os
import platform
import re
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import perf_stream as ps
from harness import NOBODY, PMCCTL, PMCMOND, WORKLOADS, run, strict_json, wait_for

RECORD = "io.pmcmon.sampling.Record"
CALLS = "syscalls:sys_enter_getpgid"
SPLIT = ["sh", "-c", "./heavy spin 450 & ./light spin 150; wait"]
CPUS = sorted(os.sched_getaffinity(0))
# Other programs call getpgid too, but not for this process id. By frequency, the faults of a
# compiler beside the test would raise the period past all that a short program has.
CONFIG = f"""
[events]
event = cpu-clock, software/config=2,period=100,name=minor_trouble/
[event our_calls]
spec = {CALLS}
filter = pid == 4242
"""


@pytest.fixture
def sampler(daemon, tracefs, scratch, monkeypatch):
    """A daemon, in a working directory with the workload under two names."""
    for name in "heavy", "light":
        shutil.copy(WORKLOADS / "sampled", scratch / name)
    monkeypatch.chdir(scratch)
    return daemon(config=CONFIG)


def blame(sampler, *arguments):
    return strict_json(sampler.ctl("blame", "--json", *arguments).stdout)


def by_name(ranking, field="samples"):
    """Adds up processes of one name: LeakSanitizer starts another as a workload ends."""
    sums = {}
    for row in ranking["rows"]:
        sums[row["name"]] = sums.get(row["name"], 0) + row[field]
    return sums


def script(*flags):
    return run("perf", "script", *flags, errors="replace").stdout


def messages(result):
    """In a container, even root may not read every process's mappings."""
    return [line for line in result.stderr.splitlines()
            if "may not read the mappings" not in line and "PID namespace" not in line]


def rings(daemon):
    return Path(f"/proc/{daemon.pid}/maps").read_text().count("[perf_event]")


def start_recording(sampler, spawn, *flags, **options):
    """Returns once samples have reached perf.data."""
    process = spawn(PMCCTL, "--socket", sampler.socket, "record", *flags, stderr=subprocess.PIPE,
                    text=True, **options)
    wait_for(lambda: Path("perf.data").exists()
             and ps.record(ps.ROUND) in Path("perf.data").read_bytes())
    return process


def open_stream(sampler, **parameters):
    connection = sampler.connect()
    connection.send(RECORD, parameters, upgrade=True)
    return connection, connection.receive()


def read_to_end(connection):
    while chunk := connection.socket.recv(1 << 20):
        connection.pending += chunk
    return bytes(connection.pending)


def test_a_split_of_three_to_one_is_blamed_so(sampler):
    shares = by_name(blame(sampler, "--", *SPLIT), "share")
    assert shares["heavy"] / (shares["heavy"] + shares["light"]) == pytest.approx(0.75, abs=0.05)


def test_perf_report_finds_the_same_split_in_our_recording(sampler, scratch):
    sampler.ctl("record", "--", *SPLIT)
    theirs = ps.perf_report("perf.data")
    assert theirs["heavy"][0] / (theirs["heavy"][0] + theirs["light"][0]) == pytest.approx(
        0.75, abs=0.05)
    ours = by_name(blame(sampler, "-i", "perf.data", "--per", "binary"))
    binaries = ps.perf_report("perf.data", "dso")
    for name in "heavy", "light":
        assert ours[f"{scratch}/{name}"] == binaries[name][1]
    packages = by_name(blame(sampler, "-i", "perf.data", "--per", "package"))
    assert ps.perf_report("perf.data", "socket").keys() == {f"{int(id):03}" for id in packages}


def test_a_process_from_before_has_its_name_symbols_and_callers(sampler, spawn):
    running = spawn("./heavy", "spin", "60000")
    sampler.ctl("record", "-g", "--", "./light", "spin", "200")
    text = script("--pid", running.pid, "-F", "comm,ip,sym")
    assert re.search(r"^heavy *\n\s+\w+ burn\S*\n\s+\w+ stoke", text, re.M), text[:2000]
    for per in "process", "thread":
        rows = blame(sampler, "--per", per, "--", "./light", "spin", "50")["rows"]
        assert [row["name"] for row in rows if row.get("pid") == running.pid] == ["heavy"]


def test_tracepoints_are_exact_and_perf_shows_their_fields(sampler):
    sampler.ctl("record", "-g", "-e", f"{CALLS},syscalls:sys_exit_getpgid", "--", "./heavy", "call",
                "700")
    text = script("--comms", "heavy", "-F", "comm,event,trace,ip,sym")
    assert len(re.findall(rf"{CALLS}: pid: 0x00001092", text)) == 700
    assert text.count("syscalls:sys_exit_getpgid: 0x") == 700


def test_kernel_samples_have_symbols(sampler):
    sampler.ctl("record", "-e", "cpu-clock:k", "--", "./heavy", "call", "1000000")
    assert "getpgid" in script("--comms", "heavy", "-F", "ip,sym")


def test_names_and_filters_of_the_configuration(sampler):
    other_call = "import os; [os.getpgid(0) for _ in range(50)]"
    work = f"./heavy call 300; ./light call 100; /usr/bin/python3 -c '{other_call}'"
    ranking = blame(sampler, "-e", "our_calls,minor_trouble", "--", "sh", "-c", work)
    assert ranking["event"] == "our_calls"
    assert by_name(ranking, "share") == {"heavy": 0.75, "light": 0.25}
    assert ranking["others"][0]["event"] == "minor_trouble"
    assert "python3" in by_name(ranking["others"][0])


@pytest.mark.parametrize("flags", [["-e", CALLS, "-c", "100"], ["-e", f"{CALLS}/period=100/"]])
def test_a_period_takes_one_sample_in_so_many(sampler, flags):
    ranking = blame(sampler, *flags, "--", "taskset", "-c", CPUS[0], "./heavy", "call", "5000")
    assert (by_name(ranking)["heavy"], by_name(ranking, "period")["heavy"]) == (50, 5000)


def test_a_frequency_is_samples_a_second(sampler):
    ranking = blame(sampler, "-e", "cpu-clock", "-F", "500", "--", "./heavy", "spin", "300")
    assert by_name(ranking)["heavy"] == pytest.approx(150, rel=0.3)
    assert "max_sample_rate" in sampler.ctl("blame", "-F", "99999999", "--for", "10ms").stderr


def test_a_breakpoint_blames_who_touches_the_address(sampler):
    address = re.search(r"(\w+) t stoke", run("nm", "heavy").stdout)[1]
    ranking = blame(sampler, "-e", f"mem:0x{address}:x", "--", "./heavy", *["spin", "0"] * 7)
    assert by_name(ranking)["heavy"] == 7


def test_only_the_chosen_cpus_are_sampled(sampler, daemon):
    if len(CPUS) < 2:
        pytest.skip("this needs two CPUs")
    first, last = CPUS[0], CPUS[-1]
    work = ["--per", "cpu", "-e", CALLS, "--", "sh", "-c",
            f"taskset -c {first} ./heavy call 3000; taskset -c {last} ./light call 1000"]
    assert list(by_name(blame(sampler, *work)))[:2] == [str(first), str(last)]
    assert list(by_name(blame(sampler, "-C", last, *work))) == [str(last)]
    assert list(by_name(blame(daemon("--cpus", first, "-e", "cs"), *work))) == [str(first)]
    package = Path(f"/sys/devices/system/cpu/cpu{first}/topology/physical_package_id").read_text()
    assert str(first) in by_name(blame(sampler, "--package", int(package), *work))


def test_cgroups_old_and_new_have_their_paths(sampler):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = ([mount[1] for mount in mounts if "perf_event" in mount[3].split(",")]
             or [mount[1] for mount in mounts if mount[2] == "cgroup2"])
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no cgroup hierarchy is writable")
    old = Path(roots[0], f"pmcmon-sampling-{os.getpid()}")
    old.mkdir()
    work = (f"echo $$ >{old}/cgroup.procs; ./heavy call 30; mkdir {old}/new; "
            f"echo $$ >{old}/new/cgroup.procs; ./light call 10")
    try:
        sampler.ctl("record", "-e", "our_calls", "--", "sh", "-c", work)
        live = blame(sampler, "-e", "our_calls", "--per", "cgroup", "--", "sh", "-c",
                     work.replace("mkdir", ":"))
    finally:
        for path in old / "new", old:
            if path.exists():
                path.rmdir()
    expected = {f"/{old.name}": 30, f"/{old.name}/new": 10}
    assert by_name(live) == expected
    assert by_name(blame(sampler, "-i", "perf.data", "--per", "cgroup")) == expected
    assert {name: row[1] for name, row in ps.perf_report("perf.data", "cgroup").items()} == expected


def test_registers_show_in_perf_script(sampler):
    sampler.ctl("record", "-I", "-e", "cpu-clock:u", "--", "./heavy", "spin", "50")
    counter = "IP" if platform.machine() == "x86_64" else "pc"
    found = re.findall(rf"^ *(\w+) +ABI:2 .* {counter}:0x(\w+)",
                       script("--comms", "heavy", "-F", "ip,iregs"), re.M)
    assert len(found) > 20 and all(address == register for address, register in found)


def test_a_groups_counts_come_along_with_its_leader(sampler):
    sampler.ctl("record", "-e", "{syscalls:sys_exit_getpgid,our_calls}:S", "-c", "100", "--",
                "taskset", "-c", CPUS[0], "./heavy", "call", "5000")
    text = script("--comms", "heavy", "-F", "period,event")
    periods = [int(period) for period in re.findall(r"(\d+) +our_calls", text)]
    assert len(periods) == 50 and set(periods[1:]) == {100}
    ranking = blame(sampler, "-i", "perf.data", "-e", "our_calls")
    assert by_name(ranking, "period") == {"heavy": sum(periods)}


def test_standard_output_carries_nothing_but_the_stream(sampler):
    result = run("bash", "-o", "pipefail", "-c",
                 f"{PMCCTL} --socket {sampler.socket} record -e our_calls -o - -- "
                 "sh -c 'echo words; ./heavy call 9' | perf script -i - -F comm")
    assert (result.stdout.split(), messages(result)) == (["heavy"] * 9, ["words"])


def test_a_closed_pipe_ends_it_quietly(sampler):
    result = run("bash", "-o", "pipefail", "-c",
                 f"{PMCCTL} --socket {sampler.socket} record -o - | head -c 8")
    assert (result.stdout, messages(result)) == ("PERFILE2", [])
    wait_for(lambda: rings(sampler) == 0)


def test_a_file_is_private_and_replaces_none(sampler):
    Path("perf.data").write_text("precious")
    Path("link").symlink_to("nowhere")
    for name in "perf.data", "link":
        assert "--force" in sampler.ctl("record", "-o", name, "--for", "1ms", status=1).stderr
    sampler.ctl("record", "--force", "-e", "no-such-event", status=2)
    assert Path("perf.data").read_text() == "precious" and not Path("nowhere").exists()
    sampler.ctl("record", "--force", "--for", "1ms", umask=0)
    assert Path("perf.data").stat().st_mode & 0o777 == 0o600
    assert Path("perf.data").read_bytes().startswith(ps.PREAMBLE)
    os.mkfifo("fifo")
    with subprocess.Popen(["head", "-c", "8", "fifo"], stdout=subprocess.PIPE) as reader:
        sampler.ctl("record", "-o", "fifo", "--for", "1ms")
        assert reader.stdout.read() == b"PERFILE2"


def test_the_commands_status_is_passed_on(sampler):
    sampler.ctl("record", "--for", "1ms", "--", "sh", "-c", "sleep 0.1; exit 7", status=7)
    sampler.ctl("blame", "--", "false", status=1)
    sampler.ctl("record", "-o", "unused", "--", "./missing", status=127)
    assert not Path("unused").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_whole_recording(sampler, spawn, number):
    recorder = start_recording(sampler, spawn, "-e", "our_calls,cpu-clock")
    run("./heavy", "call", "11")
    recorder.send_signal(number)
    assert recorder.wait(timeout=30) == 0
    assert script("--comms", "heavy", "-F", "comm,event").count("our_calls") == 11


def test_a_full_disk_leaves_whole_records(sampler):
    os.mkdir("small")
    if run("mount", "-t", "tmpfs", "-o", "size=2m", "none", "small", status=None).returncode != 0:
        pytest.skip("tmpfs cannot be mounted")
    try:
        result = sampler.ctl("record", "-e", CALLS, "-o", "small/data", "--", "./heavy", "call",
                             "40000", status=1)
        stream = Path("small/data").read_bytes()
        assert "No space left" in result.stderr and f"first {len(stream)} bytes" in result.stderr
        count = sum(kind == ps.SAMPLE for kind, _, _ in ps.records(stream))
        assert sum(row[1] for row in ps.perf_report("small/data").values()) == count > 0
    finally:
        run("umount", "small")


@pytest.mark.parametrize("limit", [10, 3000, 100000])
def test_a_size_limit_cuts_between_records(sampler, limit):
    sampler.ctl("record", "-e", CALLS, "--", "./heavy", "call", "5000", status=1,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    if limit < len(ps.PREAMBLE):
        assert not Path("perf.data").exists()
    else:
        assert list(ps.records(Path("perf.data").read_bytes()))


def test_a_stalled_reader_costs_only_its_own_samples(sampler):
    calls = 600000
    connection, _ = open_stream(sampler, events=["our_calls"])
    with connection:
        before = sampler.total("our_calls"), sampler.proc_status("RssAnon")
        run("./heavy", "call", calls)
        assert sampler.total("our_calls") == before[0] + calls
        assert sampler.get("/metrics").status == 200
        another = blame(sampler, "-e", "our_calls", "--", "./light", "call", "5")
        assert by_name(another) == {"light": 5}
        assert sampler.proc_status("RssAnon") < before[1] + 32 * 1024
        connection.socket.shutdown(socket.SHUT_WR)
        Path("stalled").write_bytes(read_to_end(connection))
    ranking = blame(sampler, "-i", "stalled")
    assert ranking["lost"] > calls / 2
    assert ranking["samples"] + ranking["lost"] == calls + 5


def test_sampling_stops_when_the_caller_goes(sampler, spawn):
    before = sampler.descriptors()
    recorder = start_recording(sampler, spawn, "-e", "cpu-clock,our_calls")
    assert rings(sampler) > 0
    recorder.kill()
    wait_for(lambda: rings(sampler) == 0 and sampler.descriptors() <= before)


def test_a_recording_outlives_a_reload_and_tells_of_a_stop(sampler, spawn):
    recorder = start_recording(sampler, spawn, "-e", "our_calls,cpu-clock")
    sampler.config.write_text("[events]\nevent = page-faults\n")
    sampler.call("Reload")
    run("./heavy", "call", "13")
    sampler.stop()
    assert recorder.wait(timeout=30) == 1
    assert "the daemon" in recorder.stderr.read()
    assert by_name(blame(sampler, "-i", "perf.data", "-e", "our_calls")) == {"heavy": 13}


def test_the_stream_ends_by_itself_and_marks_its_stages(sampler):
    connection, reply = open_stream(sampler, duration_usec=20000, cpus=str(CPUS[0]))
    with connection:
        stream = list(ps.records(read_to_end(connection)))
    assert reply["parameters"]["cpus"] == str(CPUS[0])
    assert [misc for kind, misc, _ in stream if kind == ps.ROUND and misc] == [1, 2, 3]
    assert stream[-1] == (ps.ROUND, 3, b"")


def test_the_number_of_recordings_is_limited(sampler):
    opened = [open_stream(sampler, hold=True) for _ in range(5)]
    for connection, _ in opened:
        connection.socket.close()
    assert ["error" in reply for _, reply in opened] == [False] * 4 + [True]
    assert "limit of 4" in opened[4][1]["parameters"]["reason"]
    wait_for(lambda: rings(sampler) == 0)
    sampler.ctl("blame", "--for", "1ms")


def test_others_may_not_sample_even_in_the_admin_group(daemon):
    guarded = daemon("-e", "cpu-clock", config="[daemon]\nadmin_group = nogroup\n")
    for gid in NOBODY, 12345:
        with guarded.connect(uid=NOBODY, gid=gid) as connection:
            assert connection.call("Status")["privileged"] == (gid == NOBODY)
            connection.send(RECORD, upgrade=True)
            assert connection.receive()["error"] == "org.varlink.service.PermissionDenied"
    assert rings(guarded) == 0


def test_the_daemons_own_user_samples_within_its_locked_memory(sampler, daemon, scratch):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("CAP_PERFMON is not enough on this kernel")
    for program in PMCMOND, PMCCTL:
        shutil.copy(program, scratch)
    (scratch / "daemon1").mkdir()
    os.chown(scratch / "daemon1", NOBODY, NOBODY)
    nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    humble = daemon("-e", "cpu-clock", program=scratch / "pmcmond", prefix=[
        "prlimit", f"--memlock={200 * 1024 * os.cpu_count()}", *nobody, "--inh-caps=+perfmon",
        "--ambient-caps=+perfmon"])
    with open_stream(humble, hold=True)[0]:  # It takes all that the kernel allows by default.
        result = run(*nobody, scratch / "pmcctl", "--socket", humble.socket, "blame", "--json",
                     "--per", "binary", "--", "./heavy", "spin", "50")
    assert by_name(strict_json(result.stdout))[f"{scratch}/heavy"] > 50
    assert "may not read the mappings" in result.stderr


def test_tasks_of_another_pid_namespace_are_not_misnamed(sampler):
    result = run("unshare", "--pid", "--fork", "--mount-proc", PMCCTL, "--socket", sampler.socket,
                 "record", "--for", "1ms")
    assert "another PID namespace" in result.stderr
    assert not any(kind == 3 and body.endswith(bytes(32))
                   for kind, _, body in ps.records(Path("perf.data").read_bytes()))


@pytest.mark.parametrize("flags, status, message", [
    ("-e page-fautls", 2, "did you mean 'page-faults'"),
    ("-e {cpu-clock", 2, "column"),
    ("-e syscalls:*", 2, "limit of 256"),
    ("-c 10 -F 10", 2, "not both"),
    ("--for 2h", 2, "limit of 1h"),
    ("-C 8000", 2, "CPU 8000 is not online"),
    ("--package 77777", 2, "package 77777"),
    ("-e msr/tsc/", 1, "can be counted"),
])
def test_a_bad_request_gets_its_cause_and_leaves_nothing(sampler, flags, status, message):
    if "msr" in flags and not Path("/sys/bus/event_source/devices/msr").exists():
        pytest.skip("there is no msr PMU")
    assert message in sampler.ctl("record", *flags.split(), status=status).stderr
    assert rings(sampler) == 0 and not Path("perf.data").exists()


@pytest.mark.parametrize("parameters, upgrade", [
    ({}, False), ({"period": 0}, True), ({"duration_usec": -1}, True), ({"cpus": "x"}, True),
    ({"cpus": ""}, True), ({"events": [""]}, True), ({"events": [1]}, True)])
def test_a_bad_call_is_refused(sampler, parameters, upgrade):
    with sampler.connect() as connection:
        connection.send(RECORD, parameters, upgrade=upgrade)
        assert connection.receive()["error"].endswith(("Refused", "InvalidParameter"))
    assert rings(sampler) == 0
