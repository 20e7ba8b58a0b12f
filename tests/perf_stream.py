"""Writes and takes apart perf's pipe format, and reads what perf makes of it."""

import re
import struct

from harness import run

PREAMBLE = b"PERFILE2" + struct.pack("Q", 16)
(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP,
 DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT) = (1 << bit for bit in range(25))
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
KERNEL, USER = 1, 2
SAMPLE, ROUND = 9, 68


def words(*values):
    return struct.pack(f"{len(values)}Q", *values)


def pair(low, high):
    return low & 0xFFFFFFFF | high << 32


def padded(name):
    name = name if isinstance(name, bytes) else name.encode()
    return name + bytes(8 - len(name) % 8)


def record(kind, body=b"", misc=0):
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


def attr(*ids, fields=USUAL, name=None, config=0, read_format=0, sample_id_all=True, branches=0,
         user_registers=0, interrupt_registers=0):
    body = struct.pack("II", 1, 128) + words(config, 1, fields, read_format, sample_id_all << 18,
                                             0, 0, 0, branches, user_registers, 0,
                                             interrupt_registers, 0, 0, 0)
    naming = record(78, words(2, ids[0]) + padded(name)) if name else b""
    return record(64, body + words(*ids)) + naming


def sample(pid, time, tid=None, address=0x1000, cpu=0, period=1, event=1, mode=USER):
    """One with the USUAL fields, as the side-band records below have their trailer."""
    return record(SAMPLE, words(event, address, pair(pid, tid or pid), time, cpu, period), mode)


def trailer(time):
    return b"" if time is None else words(0, time, 0, 1)


def comm(pid, name, time=0, tid=None, by_exec=False):
    return record(3, words(pair(pid, tid or pid)) + padded(name) + trailer(time), by_exec << 13)


def fork(pid, parent, time, tid=None):
    return record(7, words(pair(pid, parent), pair(tid or pid, parent), time) + trailer(time))


def task_exit(pid, time, tid=None):
    return record(4, words(pair(pid, 1), pair(tid or pid, 1), time) + trailer(time))


def mmap(pid, start, length, name, time=0):
    body = words(pair(pid, pid & 0xFFFF), start, length, 0) + padded(name)
    return record(1, body + trailer(time))


def records(stream):
    """Each record's type, misc and body. It fails unless the stream ends with a whole one."""
    assert stream.startswith(PREAMBLE)
    offset = len(PREAMBLE)
    while offset < len(stream):
        kind, misc, size = struct.unpack_from("IHH", stream, offset)
        assert size >= 8
        yield kind, misc, stream[offset + 8:offset + size]
        offset += size + (struct.unpack_from("I", stream, offset + 8)[0] if kind == 66 else 0)
    assert offset == len(stream)


def parse_report(text):
    """From `perf report --stdio -n` with one sort key: each row's share and samples."""
    rows = re.findall(r"^ *([\d.]+)% +(\d+) +(?:\[.\] )?(\S.*?) *$", text, re.M)
    return {name: (float(share) / 100, int(samples)) for share, samples, name in rows}


def perf_report(path, key="comm", *flags):
    return parse_report(run("perf", "report", "-i", path, "--stdio", "-n", "--no-children", "-g",
                            "none", "--sort", key, *flags).stdout)
