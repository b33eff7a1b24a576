"""What the library costs the job."""

import json
import math
import time
from collections.abc import Callable, Iterator
from statistics import mean, median, stdev

from bench_setup import Bench, Command, Row, mebibytes, run

CALLS = 500_000


def medians(rounds: int, tracers: list[str], once: Callable[[str], float]) -> dict[str, float]:
    """Each tracer's median, less that of an untraced run. They take turns, so drift cancels."""
    results = [{tracer: once(tracer) for tracer in tracers} for _ in range(rounds)]
    middle = {tracer: median(result[tracer] for result in results) for tracer in tracers}
    return {tracer: value - middle.get("none", 0.0) for tracer, value in middle.items()}


def added(
    bench: Bench, command: Command, tracers: list[str], layer: str = "", writes: int = CALLS
) -> dict[str, float]:
    """Nanoseconds added per call of a workload that ends its output with `extra_ns N`."""
    mpi = "overhead" in str(command[0])

    def once(tracer: str) -> float:
        output = run([*bench.prefix(tracer, mpi), *command])
        if layer:
            bench.check_writes(tracer, layer, writes)
        return float(output.split()[-1])

    return medians(bench.rounds, tracers, once)


def against_darshan(name: str, cost: dict[str, float], unit: str = "ns", digits: int = 0) -> Row:
    ours, theirs = cost["iotrace"], cost.get("darshan")
    peer = f"Darshan {theirs:.{digits}f} {unit}: 1/{theirs / ours:.1f}" if theirs else ""
    return Row(name, f"{ours:.{digits}f} {unit}", peer)


def calls(bench: Bench) -> Iterator[Row]:
    hotloop, overhead = bench.compile("hotloop", "cc"), bench.compile("overhead", "mpicc.mpich")
    everyone, ours = bench.tracers(), ["none", "iotrace"]

    def kind(name: str, tracers: list[str], layer: str = "") -> dict[str, float]:
        return added(bench, [overhead, name, bench.data, CALLS], tracers, layer)

    single = added(bench, [hotloop, bench.data, CALLS], everyone, "posix")
    pwrite, size = single["iotrace"], bench.log("iotrace").stat().st_size
    yield against_darshan("Added per `pwrite`", single)
    double = added(bench, [hotloop, bench.data, CALLS, 2], everyone, "posix", 2 * CALLS)
    yield against_darshan("The same with 2 threads", double)
    command: Command = [overhead, "clock", bench.data, CALLS]
    clock = median(float(run(command).split()[-1]) for _ in range(bench.rounds))
    yield Row("Two bare cycle-counter reads", f"{clock:.0f} ns", f"`pwrite`: {pwrite / clock:.1f}x")
    yield against_darshan(
        "Added per `MPI_File_write_at`, its `pwrite` included", kind("mpiio", everyone, "mpiio")
    )
    yield against_darshan("Added per `fprintf`", kind("fprintf", everyone, "stdio"))
    yield Row("Added per call on a pipe", f"{kind('pipe', ours)['iotrace']:.1f} ns")
    for name in ("barrier", "allreduce"):
        cost = kind(name, ours)["iotrace"]
        yield Row(
            f"Added per `MPI_{name.title()}`", f"{cost:.0f} ns", f"{cost / pwrite:.1f}x a `pwrite`"
        )
    yield Row("Trace bytes per sequential call", f"{size / CALLS:.2f}")


def process(bench: Bench) -> Iterator[Row]:
    def start(tracer: str) -> float:
        command = [*bench.prefix(tracer), "true"]
        before = time.perf_counter()
        run(command)
        return (time.perf_counter() - before) * 1e3

    cost = medians(40 * bench.rounds, bench.tracers(), start)
    yield against_darshan("Added to the start of a process that does no I/O", cost, "ms", 2)

    def memory(calls: int, threads: int) -> float:
        command: Command = [bench.compile("hotloop", "cc"), bench.data, calls, threads]
        return medians(
            3,
            ["none", "iotrace"],
            lambda tracer: bench.usage([*bench.prefix(tracer), *command]).peak_bytes,
        )["iotrace"]

    per_thread = (memory(2000, 64) - memory(2000, 1)) / 63
    figure = f"{mebibytes(memory(2 * CALLS, 1))}, and {per_thread / 1024:.0f} KiB a thread"
    yield Row("Memory per process, spool included", figure)


def darray(bench: Bench) -> Iterator[Row]:
    program = bench.target / "mpich" / "release" / "iotrace-bench"
    job: Command = ["mpirun.mpich", "-n", 2, program, "-fname", bench.data / "darray", "--json"]

    def seconds(tracer: str) -> float:
        result = json.loads(run([*bench.prefix(tracer), *job]))
        return float(result["write"]["seconds"] + result["read"]["seconds"])

    def log_ratio(pair: int) -> float:
        order = ["none", "iotrace"] if pair % 2 else ["iotrace", "none"]
        taken = {tracer: seconds(tracer) for tracer in order}
        return math.log(taken["iotrace"] / taken["none"])

    ratios = [log_ratio(pair) for pair in range(60 * bench.rounds)]
    bench.check_writes("iotrace", "mpiio", 4)
    middle, margin = mean(ratios), 1.96 * stdev(ratios) / math.sqrt(len(ratios))
    low, high = math.expm1(middle - margin), math.expm1(middle + margin)
    interval = f"95% interval {low:+.1%} to {high:+.1%}, {len(ratios)} pairs"
    yield Row("Slowdown of the darray benchmark", f"{math.expm1(middle):+.1%}", interval)
