"""What the kernel says of a daemon's BPF programs and maps."""

import contextlib
import ctypes
import json
import os
import re
from pathlib import Path

from harness import run

SYS_BPF, BPF_ENABLE_STATS = 321, 32


@contextlib.contextmanager
def timed_programs():
    """Has the kernel time every BPF program meanwhile, which makes each run a little dearer."""
    attributes = ctypes.create_string_buffer(4)
    fd = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, attributes, len(attributes))
    assert fd >= 0
    try:
        yield
    finally:
        os.close(fd)


def show(kind, number):
    return json.loads(run("bpftool", "--json", kind, "show", "id", number).stdout)


def programs(process):
    """Those that it holds itself, and those that it holds a link to."""
    text = ""
    for path in Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # a client's, closed meanwhile
            text += path.read_text()
    return [show("prog", number) for number in set(re.findall(r"^prog_id:\s*(\d+)", text, re.M))]


def run_times(process):
    """Microseconds, by program."""
    return {program["name"]: program.get("run_time_ns", 0) / 1e3 for program in programs(process)}


def inner_maps(outer):
    if outer["type"] != "array_of_maps":
        return []
    entries = json.loads(run("bpftool", "--json", "map", "dump", "id", outer["id"]).stdout)
    return [show("map", int.from_bytes(bytes(int(byte, 16) for byte in entry["value"]), "little"))
            for entry in entries if isinstance(entry["value"], list)]


def memory(process):
    """MB, in programs and maps."""
    loaded = programs(process)
    maps = [show("map", number)
            for number in {number for program in loaded for number in program.get("map_ids", ())}]
    inner = [found for outer in maps for found in inner_maps(outer)]
    return sum(item["bytes_memlock"] for item in [*loaded, *maps, *inner]) / 1e6
