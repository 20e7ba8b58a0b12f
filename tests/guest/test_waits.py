"""Waits, quotas and culprits on the kernels of several Debian suites.

$PMCMON_WAIT_KERNELS names the suites, and $PMCMON_SCENES says how many scenes each plays.
"""

import os

import pytest
from pytest import approx

from guest import images
from guest.lab import Guest
from guest.qemu import Model
from harness import PMCCTL, PMCMOND, WORKLOADS
from stage import LOADS, THREE_TO_ONE, WEIGHTS, Load, Stage, first_cause, make_scene

SCENES = int(os.environ.get("PMCMON_SCENES", 4))
SECONDS = 0.6
CONFIG = "[daemon]\nmin_interval = 0\n[cgroups]\nmatch = stage/**\nlinger = 1s\n"


@pytest.fixture(scope="module",
                params=os.environ.get("PMCMON_WAIT_KERNELS", images.WAITS_SUITE).split())
def stage(request):
    """The guest's clock advances with its instructions, so a busy host cannot disturb it."""
    if obstacle := images.obstacle("amd64"):
        pytest.skip(obstacle)
    # With this clock, Linux 6.1 hangs if it starts its second CPU while it boots.
    model = Model("amd64", "-accel tcg -icount shift=2 -smp 2", "maxcpus=1", request.param,
                  init="/usr/local/sbin/guest-init")
    programs = PMCMOND, PMCCTL, WORKLOADS / "threads", WORKLOADS / "ask"
    guest = Guest(model, {f"usr/local/bin/{program.name}": program for program in programs})
    try:
        guest.set_online(1, True)
        print("Linux", guest.sh("uname -r; mkdir /sys/fs/cgroup/stage"))
        yield Stage(guest.sh, guest.start(config=CONFIG).socket, "/sys/fs/cgroup", "stage")
    finally:
        guest.power_off()


def check_against_kernel(outcome):
    print(outcome)
    assert outcome.ran == approx(outcome.kernel_ran, rel=0.02)
    assert outcome.waited + outcome.throttled == approx(outcome.kernel_delay, rel=0.02)
    assert sum(outcome.behind.values()) == approx(outcome.waited, rel=0.02)


@pytest.mark.parametrize("kind", LOADS)
def test_times_agree_with_schedstat_and_cpu_stat(stage, kind):
    outcome = stage.play(LOADS[kind], SECONDS)
    check_against_kernel(outcome)
    assert outcome.throttled == 0 and outcome.waited > 0


@pytest.mark.timing
def test_culprits_that_run_three_to_one_are_blamed_so(stage):
    outcome = stage.play(THREE_TO_ONE, 2 * SECONDS, WEIGHTS)
    print(outcome)
    large, small = outcome.behind["large"], outcome.behind["small"]
    assert large / (large + small) == approx(0.75, abs=0.05)
    assert outcome.behind.get("elsewhere", 0) == 0


@pytest.mark.timing
def test_a_quota_and_a_neighbour_each_get_their_part(stage):
    """In each period the two share the CPU for 120 ms, and the victim is then held back for 180.

    A group that was held back starts some 8 ms ahead, so the period is long beside that.
    """
    outcome = stage.play([Load("victim", 1), Load("neighbour", 1)], 3,
                         {"victim/cpu.max": "60000 300000"})
    check_against_kernel(outcome)
    assert outcome.behind["neighbour"] / outcome.ran == approx(1, abs=0.35)
    assert outcome.throttled / outcome.ran == approx(3, abs=0.6)


def play_quiet_scene(stage, loads, seconds, settings):
    """An emulated CPU can stand still for most of a second while a kernel thread has it.

    That is a real wait, so a scene is played again if the kernel's own schedstat has one.
    """
    for _ in range(5):
        outcome = stage.play(loads, seconds, settings)
        if outcome.kernel_delay <= seconds / 20:
            break
        print(f"played again, since schedstat has a wait of {outcome.kernel_delay:.2f} s")
    return outcome


@pytest.mark.timing
def test_the_right_cause_comes_first_and_a_quota_is_never_blamed_on_a_neighbour(stage):
    wrong = {}
    for seed in range(SCENES):
        cause, loads, settings = make_scene(seed)
        if cause == "nothing":
            seconds = 4 * SECONDS
            outcome = play_quiet_scene(stage, loads, seconds, settings)
        else:
            seconds = SECONDS
            outcome = stage.play(loads, seconds, settings)
        if first_cause(outcome, seconds) != cause.replace("victim", loads[0].cgroup):
            wrong[seed] = cause, outcome
        print(seed, cause, first_cause(outcome, seconds), outcome)
        if cause == "quota":
            assert seed not in wrong, (loads, settings, outcome)
        # A queue may be throttled with no task in it, if they sleep or have another CPU.
        if cause == "quota" and loads[0].sleep_us == 0 and loads[0].cpus != 3:
            assert outcome.throttled >= 0.9 * outcome.kernel_throttled, (loads, settings, outcome)
    print(f"{SCENES - len(wrong)} of {SCENES} right", wrong)
    assert len(wrong) <= SCENES // 20, wrong


@pytest.mark.timing
def test_why_names_a_neighbour_and_a_quota(stage):
    """The victim gets a quarter of CPU 0, and `capped` may use a fifth of CPU 1."""
    victim, capped, machine = stage.ask_why(
        "pmcctl", [Load("victim", 1), Load("neighbour", 1), Load("capped", 2)], SECONDS,
        ["victim", "capped", ""], {"neighbour/cpu.weight": 300, "capped/cpu.max": "10000 50000"})
    print(victim, capped, machine)
    waiting, throttled = victim["findings"][0], capped["findings"][0]
    assert (waiting["kind"], waiting["culprit"]) == ("waiting", "neighbour")
    assert waiting["share"] == approx(0.75, abs=0.1)
    assert throttled["kind"] == "throttled" and 0.6 < throttled["share"] < 0.9
    assert {(finding["kind"], finding["cgroup"]) for finding in machine["findings"][:2]} == {
        ("waiting", "victim"), ("throttled", "capped")}


@pytest.mark.timing
def test_why_finds_nothing_on_a_quiet_machine(stage):
    """One busy thread has a CPU to itself, under a quota that it never reaches."""
    answers = stage.ask_why("pmcctl", [Load("victim", 2)], 2 * SECONDS, ["victim", ""],
                            {"victim/cpu.max": "200000 100000"})
    for answer in answers:
        assert answer["findings"] == [] and answer["summary"].startswith("Nothing held"), answer
