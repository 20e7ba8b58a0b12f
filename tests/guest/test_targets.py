"""One command, process or cgroup on a real PMU, whose every counter the daemon holds."""

import json

import pytest
from pytest import approx

from guest.programs import COUNTERS, HERTZ, cycle_events, values_of
from harness import strict_json


def stat(daemon, arguments):
    return strict_json(daemon.ctl(f"stat --json {arguments}").stdout)


def cycles_per_second(reading, count):
    values = values_of(reading)
    return [values[f"c{number}"]["count"] / values["task-clock"]["count"]
            for number in range(count)]


def coverages(reading, count):
    return [values_of(reading)[f"c{number}"]["coverage"] for number in range(count)]


@pytest.fixture
def greedy(arm):
    return arm.start("-e", cycle_events(COUNTERS), config="[daemon]\nshare_pmu = no\n")


def test_a_command_gets_every_counter_where_perf_gets_none(arm, greedy):
    assert "<not counted>" in arm.run("perf stat -x, -e cycles -- sampled spin 100").stderr
    events = f"task-clock,{cycle_events(COUNTERS)}"
    reading = stat(greedy, f"--command -e {events} -- sh -c 'sampled spin 200; true'")
    assert coverages(reading, COUNTERS) == approx([1] * COUNTERS, abs=0.01)
    assert cycles_per_second(reading, COUNTERS) == approx([HERTZ] * COUNTERS, rel=0.1)

    # Two groups that fit together take no turns.
    pairs = "{cycles/name=c0/,cycles/name=c1/},{cycles/name=c2/,cycles/name=c3/}"
    reading = stat(greedy, f"--command -e '{pairs}' -- true")
    assert coverages(reading, 4) == approx([1] * 4, abs=0.01)

    # More events than counters do, and are scaled.
    count = 2 * COUNTERS
    reading = stat(greedy, f"--command -e task-clock,{cycle_events(count)} -- "
                           "sh -c 'sampled spin 1000; true'")
    assert coverages(reading, count) == approx([0.5] * count, abs=0.2)
    assert cycles_per_second(reading, count) == approx([HERTZ] * count, rel=0.2)

    reading = stat(greedy, "-G / -e cycles/name=c0/,cpu-clock -- sampled spin 500")
    values = values_of(reading)
    assert values["c0"]["count"] == approx(HERTZ * values["cpu-clock"]["count"], rel=0.2)
    assert all(value["rate"] > 0 for value in greedy.window(1).values())


@pytest.mark.slow
@pytest.mark.timing
def test_why_walks_a_tree_beside_the_daemon_and_names_the_function(arm, greedy):
    """This PMU counts only cycles, so the tree is made up. The daemon would fill every counter."""
    nodes = ("top", "TopdownL1", 0.8), ("large", "top_group", 0.6), ("small", "top_group", 0.2)
    tree = [{"MetricName": name, "MetricGroup": group, "ScaleUnit": "100%",
             "MetricExpr": f"cycles / cpu\\-clock / {HERTZ} * {share}"}
            for name, group, share in nodes]
    tables = "/usr/share/pmcmon/events"
    arm.write(f"{tables}/mapfile.csv", ".*,v1,any,core\n")
    arm.write(f"{tables}/any/metrics.json", json.dumps(tree))
    arm.run("mkdir /sys/fs/cgroup/busy")
    arm.undo.append(f"rm -r {tables}; rmdir /sys/fs/cgroup/busy")
    arm.spawn("sh -c 'echo $$ >/sys/fs/cgroup/busy/cgroup.procs; exec functions 600000'")
    # The emulator runs one CPU at a time, so each switch of the counters is slow.
    answer = greedy.json("why /busy --step 3s")
    [finding] = answer["findings"]
    assert finding["path"] == ["top", "large"]
    assert [step["coverage"] for step in finding["steps"]] == approx([2 / 3] * 2, abs=0.1)
    assert [step["percent"] for step in finding["steps"]] == approx([80, 60], rel=0.1)
    assert (finding["event"], finding["functions"][0]["name"]) == ("cycles", "major_part")
    assert all(value["rate"] > 0 for value in greedy.window(0.2).values())
