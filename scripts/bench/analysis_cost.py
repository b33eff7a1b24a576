"""What the analyzer costs, and how that grows."""

import json
import sys
from collections.abc import Iterator
from statistics import median

from bench_setup import Bench, Command, Row, Usage, mebibytes, run
from job_cost import CALLS


def typical(bench: Bench, command: Command, rounds: int = 3) -> Usage:
    runs = [bench.usage(command) for _ in range(rounds)]
    return Usage(
        runs[0].output, median(one.seconds for one in runs), max(one.peak_bytes for one in runs)
    )


def shown(usage: Usage) -> str:
    return f"{usage.seconds:.3g} s, {mebibytes(usage.peak_bytes)}"


def report(bench: Bench) -> Iterator[Row]:
    job: Command = [bench.compile("hotloop", "cc"), bench.data, CALLS]
    page = bench.scratch / "report.html"
    run([*bench.prefix("iotrace"), *job])
    bench.check_writes("iotrace", "posix", CALLS)
    ours = typical(
        bench, [bench.tool("iotrace"), "analyze", bench.log("iotrace"), "--html", page], 5
    )
    against = ""
    if bench.pydarshan:
        # The same events, in module versions that a released PyDarshan reads.
        export: Command = [bench.tool("iotrace"), "export", bench.log("iotrace")]
        run([*export, "--format", "darshan", "-o", bench.log("darshan")])
        bench.check_writes("darshan", "posix", CALLS)
        summary: Command = [bench.pydarshan, "-m", "darshan", "summary", "--enable_dxt_heatmap"]
        theirs = bench.usage([*summary, "--output", page, bench.log("darshan")])
        faster, smaller = theirs.seconds / ours.seconds, theirs.peak_bytes / ours.peak_bytes
        against = f"PyDarshan {shown(theirs)}: {faster:.0f}x faster, 1/{smaller:.0f} the memory"
    yield Row("500,000 events to a full HTML report", shown(ours), against)


def analyze(bench: Bench, events: int, ranks: int, files: int, collectives: int) -> Usage:
    trace = bench.scratch / "large.bin"
    size: Command = [
        "--events",
        events,
        "--ranks",
        ranks,
        "--files",
        files,
        "--collectives",
        collectives,
    ]
    run([bench.tool("iotrace-simulate"), "large", *size, "-o", trace])
    usage = typical(bench, [bench.tool("iotrace"), "analyze", trace, "--json"])
    # The report's count leaves out each rank's MPI_Init and MPI_Finalize.
    if (seen := json.loads(usage.output)["job"]["calls"] + 2 * ranks) != events:
        sys.exit(f"the report counts {seen} calls of {events}")
    return usage


def large(bench: Bench) -> Iterator[Row]:
    yield Row(
        "100 million events from 16,384 ranks", shown(analyze(bench, 10**8, 16384, 16384, 100))
    )
    yield Row(
        "10 million events from 131,072 ranks", shown(analyze(bench, 10**7, 131072, 1024, 10))
    )
    base = {"events": 10**7, "ranks": 1024, "files": 10240, "collectives": 400}
    before = analyze(bench, **base)
    for name, value in base.items():
        after = analyze(bench, **(base | {name: 10 * value}))
        growth = f"{after.seconds / before.seconds:.1f}x the time"
        yield Row(f"Ten times the {name}, from {value:,}", shown(after), growth)
