"""pmcctl against the simulated kernel: reasons for absent values, and metrics of several runs."""

import pytest

from harness import strict_json

ENERGY = "power/energy-pkg/"
WATTS = f"""
[events]
event = {ENERGY}, cs
[metric watts]
formula = power@energy\\-pkg@ / duration_time
"""


def text_of(result):
    return " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize("words", ["show --by core", "stat -A true", "watch -n1 -I10 --by cpu"])
def test_a_per_package_event_has_a_reason_at_other_levels(simulated, words):
    served = simulated(config=WATTS)
    note = text_of(served.ctl(*words.split())).partition("No value by ")[2]
    assert ENERGY in note and "watts" in note and "package" in note and "cs" not in note.split()
    assert "No value" not in text_of(served.ctl("show"))


@pytest.mark.parametrize("words", ["show --by node", "stat --per-node true"])
def test_a_per_package_event_is_shown_for_a_node_that_is_a_package(simulated, words):
    text = text_of(simulated(config=WATTS).ctl(*words.split()))
    assert ENERGY in text and "watts" in text and " - " not in text.partition(ENERGY)[2]


@pytest.mark.parametrize("form, prefix", [("-x,", "#"), ("--csv", "pmcctl:")])
def test_separated_values_come_with_the_reason_too(simulated, form, prefix):
    result = simulated("-e", "cs").ctl("stat", "--per-core", "-e", ENERGY, form, "true")
    assert result.stderr.startswith(f"{prefix} {ENERGY} has no value: ")


@pytest.mark.parametrize("words, metric", [
    ("stat --topdown true", "retiring"), ("stat --topdown -x, true", "retiring"),
    ("watch -n1 -I10 -p power", "dram_power"), ("watch -n1 -I10 -p power --csv", "dram_power")])
def test_a_profile_that_needs_a_missing_pmu_says_so(daemon, words, metric):
    served = daemon("-e", "cs,cycles")
    if served.events()["cycles"]["state"] == "ok":
        pytest.skip("this machine has a PMU")
    text = text_of(served.ctl(*words.split()))
    # Which reason comes depends on whether the profile has a formula for this CPU.
    assert metric in text and ("needs" in text or "this machine has no PMU" in text)


def test_a_metric_of_several_runs_is_its_formula_over_their_sums(simulated, scratch):
    """One run is busy at a ratio of 2, and the other nearly idle at 0.5 and four times as long."""
    served = simulated(config="[events]\nevent = r1,r2\n[metric ratio]\nformula = r1 / r2\n",
                       scenario="rate 4 1 2e9\nrate 4 2 1e9")
    idle = scratch / "idle"
    idle.write_text(served.scenario.path.read_text().replace("2e9", "5e5").replace("1e9", "1e6"))
    script = (f"test -e {idle} || exec sleep 0.4; sleep 0.1; mv {idle} {served.scenario.path}")
    result = served.ctl("stat", "-r2", "--json", "sh", "-c", script)
    [system] = strict_json(result.stdout)["domains"]
    first, second = (system["values"][event]["count"] for event in ("r1", "r2"))
    assert system["metrics"]["ratio"] == pytest.approx(first / second, rel=1e-6)
    assert first / second == pytest.approx(2, abs=0.05)
