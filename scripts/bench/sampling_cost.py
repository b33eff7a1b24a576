"""What sampling the stack costs the job."""

import re
import shutil
import sys
import time
from collections.abc import Iterator
from statistics import median

from bench_setup import WORKLOADS, Bench, Command, Row, mebibytes, run
from job_cost import medians, middle_of
from turns import in_turns


def sampling(bench: Bench) -> Iterator[Row]:
    yield memory(bench)
    yield short_tool(bench)
    yield lammps(bench)


def memory(bench: Bench) -> Row:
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
    return Row(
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


def lammps(bench: Bench) -> Row:
    if not shutil.which("lmp"):
        sys.exit("this part needs LAMMPS: apt-get install lammps")
    job: Command = ["mpirun.openmpi", "--mca", "ess_base_forward_signals", "none", "-n", 2]
    job += ["lmp", "-in", WORKLOADS / "melt.lammps", "-var", "dump", "none", "-log", "none"]

    def seconds(order: list[str]) -> dict[str, float]:
        commands = [[*bench.prefix(tracer), *job] for tracer in order]
        return dict(zip(order, in_turns(commands), strict=True))

    orders = (["none", "iotrace"], ["iotrace", "none"])
    pairs = 4 * bench.rounds
    taken = [seconds(orders[pair % 2]) for pair in range(pairs)]
    if not all(rank["sampled_seconds"] for rank in bench.report(bench.log("iotrace"))["ranks"]):
        sys.exit("LAMMPS was not sampled")
    middle, low, high = middle_of([pair["iotrace"] / pair["none"] - 1 for pair in taken])
    return Row(
        "Slowdown of a whole LAMMPS job, samples on",
        f"{middle:+.2%} of {median(pair['none'] for pair in taken):.1f} s",
        f"95% interval {low:+.2%} to {high:+.2%}, {pairs} pairs",
    )
