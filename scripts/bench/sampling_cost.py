"""What sampling the stack costs the job."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median

from bench_setup import WORKLOADS, Bench, Command, Row, mebibytes, run
from job_cost import medians, middle_of
from turns import ON_ONE_CORE, TURN_SECONDS, in_turns

INTERPRETER_BOUND = """
def step(x): return (x * 31 + 7) % 1_000_003
def main(x):
    for _ in range(100_000_000): x = step(x)
main(1)
"""
# Its code always has the same address. Two untraced runs of one whose code moves differ by 5%.
PYTHON = "/usr/bin/python3"
# With fewer, even the two extremes hold the median less than 95% of the time.
PAIRS_FOR_INTERVAL = 6


def sampling(bench: Bench) -> Iterator[Row]:
    yield short_tool(bench)
    yield lammps(bench, 300, 2 * bench.rounds, TURN_SECONDS)
    yield lammps(bench, 1500, bench.rounds, 2 * TURN_SECONDS)


def memory(bench: Bench) -> Iterator[Row]:
    """The kernel owns the rings and leaves them out of the resident size, so they are added."""
    command: Command = ["IOTRACE_SAMPLING=on", bench.compile("hotloop", "cc"), bench.data, 10**6]
    resident = medians(
        3,
        ["none", "iotrace"],
        lambda tracer, _: bench.usage([*bench.prefix(tracer), *command]).peak_bytes,
    )["iotrace"]
    listing = run([*bench.prefix("iotrace"), "IOTRACE_SAMPLING=on", "cat", "/proc/self/smaps"])
    found = re.findall(r"\[perf_event\]\nSize: +(\d+) kB(?:\n.*)*?\nRss: +(\d+) kB", listing)
    if not found:
        sys.exit("the kernel refuses sampling; `iotrace doctor` says why")
    rings = 1024 * sum(int(size) for size, _ in found)
    counted = 1024 * sum(int(part) for _, part in found)
    yield Row(
        "Memory per sampled process, rings included",
        mebibytes(resident + rings - counted),
        f"the rings are {mebibytes(rings)}",
    )


def short_tool(bench: Bench) -> Row:
    file = bench.data / "small"
    file.write_text("x")

    def seconds(setting: str) -> float:
        command = [*bench.prefix("iotrace"), setting, "cat", file]
        start = time.perf_counter()
        run(command)
        return time.perf_counter() - start

    pairs = range(20 * bench.rounds)
    added = median(seconds("IOTRACE_RUN=bench") - seconds("IOTRACE_SAMPLING=off") for _ in pairs)
    return Row("Added by sampling to a traced `cat` under `iotrace run`", f"{added * 1e3:.2f} ms")


def lammps(bench: Bench, steps: int, pairs: int, turn: float) -> Row:
    """After each turn the library asks why it was off its core, so short turns add to its cost."""
    if not shutil.which("lmp"):
        sys.exit("this part needs LAMMPS: apt-get install lammps")
    job: Command = ["mpirun.openmpi", "--mca", "ess_base_forward_signals", "none", "-n", 2]
    job += ["lmp", "-in", WORKLOADS / "melt.lammps", "-var", "dump", "none", "-log", "none"]

    job += ["-var", "steps", steps]
    title = f"a whole LAMMPS job of {steps:,} steps, samples on"
    row = slowdown(title, pairs, lambda tracer: [*bench.prefix(tracer), *job], turn)
    if not all(rank["sampled_seconds"] for rank in bench.report(bench.log("iotrace"))["ranks"]):
        sys.exit("LAMMPS was not sampled")
    return row


def slowdown(
    title: str, pairs: int, commands: Callable[[str], Command], turn: float = TURN_SECONDS
) -> Row:
    orders = (["none", "iotrace"], ["iotrace", "none"])
    taken = [
        dict(zip(order, in_turns([commands(tracer) for tracer in order], turn), strict=True))
        for order in (orders[pair % 2] for pair in range(pairs))
    ]
    middle, low, high = middle_of([pair["iotrace"] / pair["none"] - 1 for pair in taken])
    ends = "95% interval" if pairs >= PAIRS_FOR_INTERVAL else "from"
    return Row(
        f"Slowdown of {title}",
        f"{middle:+.2%} of {median(pair['none'] for pair in taken):.1f} s",
        f"{ends} {low:+.2%} to {high:+.2%}, {pairs} pairs" if pairs > 1 else "",
    )


def faults(bench: Bench) -> Iterator[Row]:
    count, program = 1_000_000, bench.compile("faults", "cc")
    for tracer in ("none", "iotrace"):
        with (bench.scratch / tracer).open("wb") as file:
            file.write(os.urandom(64 << 20))
            os.fsync(file.fileno())

    def command(tracer: str) -> Command:
        job: Command = ["IOTRACE_SAMPLING=on", program, bench.scratch / tracer, count]
        return [*ON_ONE_CORE, *bench.prefix(tracer), *job]

    row = slowdown(f"{count:,} page faults with nothing between", min(bench.rounds, 3), command)
    seen = sum(it["faults"] for it in bench.report(bench.log("iotrace"))["page_faults"])
    if seen < 0.9 * count:
        sys.exit(f"iotrace recorded {seen} of {count} faults; TMPDIR must be on a disk")
    yield row


def python(bench: Bench) -> Iterator[Row]:
    job: Command = [PYTHON, "-c", INTERPRETER_BOUND]

    def command(tracer: str) -> Command:
        bench.log("iotrace").unlink(missing_ok=True)
        quiet: Command = ["sh", "-c", 'exec "$@" 2>&1', "sh"]
        traced: Command = [bench.tool("iotrace"), "run", "-o", bench.log("iotrace"), "--"]
        return [*quiet, *(traced if tracer == "iotrace" else []), *ON_ONE_CORE, *job]

    yield slowdown("a Python loop under `iotrace run`", 2 * bench.rounds, command)
