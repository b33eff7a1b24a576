"""The tracer's share that a report states, against the slowdown that was measured."""

import sys
from collections.abc import Iterator
from statistics import median

from bench_setup import Bench, Command, Row
from turns import ON_ONE_CORE, in_turns

# The share must be within this factor of the slowdown, or within these seconds.
FACTOR, SECONDS = 2, 0.1
SMALL_FILES = """
import os
for number in range(15_000):
    with open(f"{number}.new", "w") as file:
        file.write("x")
    os.replace(f"{number}.new", "latest")
"""


def programs(bench: Bench) -> Iterator[tuple[str, Command]]:
    """Each runs in the folder of data."""
    patterns, file = bench.compile("patterns", "cc"), bench.data / "file"
    file.touch()
    serializes = bench.compile("../causes/cases/serializes_values", "cc")
    yield "40 million `fwrite`s of 4 bytes", [serializes, "bad"]
    yield "4 million `pwrite`s over 8 files", [patterns, "alternate", 4_000_000, file]
    yield "600,000 `open`s and `close`s", [patterns, "open", 600_000, file]
    file.write_bytes(b"3.14159\n" * 4_000_000)
    yield "4 million `cin >> x`", [bench.compile("numbers", "c++", ending="cpp"), file]
    yield "Python replacing a file 15,000 times", [sys.executable, "-c", SMALL_FILES]


def pair(bench: Bench, command: Command) -> tuple[float, float]:
    """The slowdown, and the share in the report."""
    jobs: list[Command] = []
    for tracer in ("none", "iotrace"):
        (bench.data / tracer).mkdir(exist_ok=True)
        there: Command = [*ON_ONE_CORE, "env", "-C", bench.data / tracer]
        jobs.append([*there, *bench.prefix(tracer), *command])
    untraced, traced = in_turns(jobs)
    return traced - untraced, bench.report(bench.log("iotrace"))["account"]["tracer"]


def share(bench: Bench) -> Iterator[Row]:
    for title, command in programs(bench):
        pairs = [pair(bench, command) for _ in range(bench.rounds)]
        slowdown, stated = (median(column) for column in zip(*pairs, strict=True))
        is_near = slowdown / FACTOR <= stated <= slowdown * FACTOR
        miss = "" if is_near or abs(stated - slowdown) <= SECONDS else "; too far off"
        against = f"it was {slowdown:.2f} s slower{miss}"
        yield Row(f"The tracer's share of {title}", f"{stated:.2f} s", against)
