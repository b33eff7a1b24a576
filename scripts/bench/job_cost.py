"""What the library costs the job."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from bench_setup import Bench, Command, Row, mebibytes, run
from turns import ON_ONE_CORE

CALLS = 500_000
COMMANDS = 200


def medians(rounds: int, tracers: list[str], once: Callable[[str, int], float]) -> dict[str, float]:
    """Each tracer's median excess over an untraced run. They take turns, so drift cancels."""
    results = [{tracer: once(tracer, turn) for tracer in tracers} for turn in range(rounds)]
    return {
        tracer: median(result[tracer] - result["none"] for result in results) for tracer in tracers
    }


def workload(bench: Bench, name: str, turn: int) -> Path:
    """Where a loop lies in memory changes its cost by a quarter, so each turn has another place."""
    return bench.compile(name, "mpicc.mpich" if name == "overhead" else "cc", 16 * turn)


def added(
    bench: Bench, command: Command, tracers: list[str], layer: str = "", writes: int = CALLS
) -> dict[str, float]:
    """Nanoseconds added per call of a workload that ends its output with `extra_ns N`."""
    name, *arguments = command

    def once(tracer: str, turn: int) -> float:
        program = workload(bench, str(name), turn)
        output = run([*bench.prefix(tracer, name == "overhead"), program, *arguments])
        if layer:
            bench.check_writes(tracer, layer, writes)
        return float(output.split()[-1])

    return medians(bench.rounds, tracers, once)


def against_darshan(name: str, cost: dict[str, float], unit: str = "ns", digits: int = 0) -> Row:
    ours, theirs = cost["iotrace"], cost.get("darshan")
    peer = f"Darshan adds {theirs:,.{digits}f} {unit}" if theirs else ""
    if theirs and theirs > ours > 0:
        peer += f", {theirs / ours:.1f} times as much"
    return Row(name, f"{ours:.{digits}f} {unit}", peer)


def calls(bench: Bench) -> Iterator[Row]:
    everyone, ours = bench.tracers(), ["none", "iotrace"]

    def kind(name: str, tracers: list[str], layer: str = "") -> dict[str, float]:
        return added(bench, ["overhead", name, bench.data, CALLS], tracers, layer)

    single = added(bench, ["hotloop", bench.data, CALLS], everyone, "posix")
    pwrite, size = single["iotrace"], bench.log("iotrace").stat().st_size
    yield against_darshan("Added per `pwrite`", single)
    double = added(bench, ["hotloop", bench.data, CALLS, 2], everyone, "posix", 2 * CALLS)
    yield against_darshan("The same with 2 threads", double)
    scattered = added(bench, ["hotloop", bench.data, CALLS, 1, "rand"], everyone, "posix")
    yield against_darshan("The same at scattered offsets", scattered)
    clock = median(
        float(run([workload(bench, "overhead", turn), "clock", bench.data, CALLS]).split()[-1])
        for turn in range(bench.rounds)
    )
    yield Row(
        "Two bare cycle-counter reads",
        f"{clock:.0f} ns",
        f"a `pwrite` adds {pwrite / clock:.1f} times that",
    )
    yield against_darshan(
        "Added per `MPI_File_write_at`, its `pwrite` included", kind("mpiio", everyone, "mpiio")
    )
    yield against_darshan("Added per `fprintf`", kind("fprintf", everyone, "stdio"))
    yield Row("Added per call on a pipe", f"{kind('pipe', ours)['iotrace']:.1f} ns")
    for name in ("barrier", "allreduce"):
        cost = kind(name, ours)["iotrace"]
        yield Row(
            f"Added per `MPI_{name.title()}`",
            f"{cost:.0f} ns",
            f"{cost / pwrite:.0%} of a `pwrite`'s",
        )
    yield Row("Trace bytes per sequential call", f"{size / CALLS:.2f}")


def against_earlier(bench: Bench) -> Iterator[Row]:
    """Both sample from the start, as in a job. To begin in the loop would add milliseconds once."""
    if not bench.earlier:
        return

    def cost(tracer: str, turn: int) -> float:
        program = workload(bench, "hotloop", turn % bench.rounds)
        command: Command = ["IOTRACE_SAMPLING=on", program, bench.data, CALLS // 2]
        return float(run([*ON_ONE_CORE, *bench.prefix(tracer), *command]).split()[-1])

    orders, turns = (["earlier", "iotrace"], ["iotrace", "earlier"]), range(4 * bench.rounds)
    taken = [{tracer: cost(tracer, turn) for tracer in orders[turn % 2]} for turn in turns]
    middle, low, high = middle_of([pair["iotrace"] - pair["earlier"] for pair in taken])
    yield Row(
        "Added per `pwrite`, beyond the earlier library",
        f"{middle:+.1f} ns on {median(pair['earlier'] for pair in taken):.0f} ns",
        f"95% interval {low:+.1f} to {high:+.1f} ns, {len(taken)} pairs",
    )


def process(bench: Bench) -> Iterator[Row]:
    text = bench.data / "short.txt"
    text.write_text("x")

    def alone(tracers: list[str], *command: str | Path) -> dict[str, float]:
        """Only the command is preloaded, and all its runs add to one trace."""
        prefixes = {tracer: bench.prefix(tracer) for tracer in tracers}

        def once(tracer: str, _turn: int) -> float:
            if tracer == "darshan":
                bench.log(tracer).unlink(missing_ok=True)
            before = time.perf_counter()
            run([*prefixes[tracer], *command])
            return (time.perf_counter() - before) * 1e3

        return medians(40 * bench.rounds, tracers, once)

    cost = alone(bench.tracers(), "true")
    yield against_darshan("Added to the start of a process that does no I/O", cost, "ms", 2)
    cost = alone(["none", "iotrace"], "cat", text)
    yield against_darshan("Added to a short process, `cat`", cost, "ms", 2)

    def cat(tracer: str, _turn: int) -> float:
        """One of the commands of a script, which all add to one trace."""
        script = f'for _ in $(seq {COMMANDS}); do cat "$0"; done'
        command: Command = [*bench.prefix(tracer), "bash", "-c", script, text]
        before = time.perf_counter()
        run(command)
        return (time.perf_counter() - before) * 1e3 / COMMANDS

    cost = medians(3 * bench.rounds, ["none", "iotrace"], cat)
    files = bench.report(bench.log("iotrace"))["files"]
    opens = sum(it["posix"]["opens"] for it in files if Path(it["path"]) == text.resolve())
    if opens != COMMANDS:
        sys.exit(f"iotrace recorded {opens} of {COMMANDS} runs of cat")
    yield against_darshan("The same in a script, whose shell is traced too", cost, "ms", 2)

    def memory(calls: int, threads: int) -> float:
        command: Command = [bench.compile("hotloop", "cc"), bench.data, calls, threads]
        return medians(
            3,
            ["none", "iotrace"],
            lambda tracer, _: bench.usage([*bench.prefix(tracer), *command]).peak_bytes,
        )["iotrace"]

    per_thread = (memory(2000, 64) - memory(2000, 1)) / 63
    figure = f"{mebibytes(memory(2 * CALLS, 1))}, and {per_thread / 1024:.0f} KiB a thread"
    yield Row("Memory per process, spool included", figure)


def middle_of(values: list[float]) -> tuple[float, float, float]:
    """The median, and the ends of its 95% interval, whatever the distribution."""
    ordered = sorted(values)
    outside = max(0, math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1)
    return median(values), ordered[outside], ordered[-1 - outside]


def darray(bench: Bench) -> Iterator[Row]:
    for edge, pairs in ((128, 100 * bench.rounds), (256, 30 * bench.rounds)):
        yield from darray_of(bench, "x".join([str(edge)] * 3), pairs)


def darray_of(bench: Bench, size: str, pairs: int) -> Iterator[Row]:
    program = bench.target / "mpich" / "release" / "iotrace-bench"
    job: Command = ["mpirun.mpich", "-bind-to", "core", "-n", 2, program, "--json"]
    job += ["-fname", bench.data / "darray", "--size", size]

    def seconds(tracer: str) -> tuple[float, float]:
        """What the benchmark reports, and the whole job."""
        command = [*bench.prefix(tracer), *job]
        start = time.perf_counter()
        result = json.loads(run(command))
        return result["write"]["seconds"] + result["read"]["seconds"], time.perf_counter() - start

    orders = (["none", "iotrace"], ["iotrace", "none"])
    taken = [{tracer: seconds(tracer) for tracer in orders[pair % 2]} for pair in range(pairs)]
    bench.check_writes("iotrace", "mpiio", 4)
    middle, low, high = middle_of([pair["iotrace"][0] / pair["none"][0] - 1 for pair in taken])
    timed, whole = (median(pair["none"][part] for pair in taken) * 1e3 for part in (0, 1))
    yield Row(
        f"Slowdown of the darray benchmark, {size}",
        f"{middle:+.2%} of {timed:.1f} ms",
        f"95% interval {low:+.2%} to {high:+.2%}, {pairs} pairs",
    )
    middle, low, high = middle_of([1e3 * (pair["iotrace"][1] - pair["none"][1]) for pair in taken])
    yield Row(
        "Added to that whole job",
        f"{middle:.1f} ms of {whole:.0f} ms",
        f"95% interval {low:.1f} to {high:.1f} ms",
    )
