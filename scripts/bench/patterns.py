"""What the library adds to everyday patterns of calls other than one repeated write."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench_setup import Bench, Command, Row, run
from job_cost import against_darshan


@dataclass(frozen=True)
class Pattern:
    """A pattern of patterns.c, or `cin`, and the total of the report that counts its rounds."""

    name: str
    title: str
    rounds: int
    layer: str
    total: str
    # The folder on tmpfs is reached through a link, as many a scratch folder is.
    through_link: bool = True


PATTERNS = [
    Pattern("stat", "`stat`, ten folders deep", 50_000, "posix", "stats"),
    Pattern("names", "`stat` of ever new names", 20_000, "posix", "stats"),
    Pattern("missing", "`stat` that finds nothing", 50_000, "posix", "failed"),
    Pattern("open", "`open` and `close`", 30_000, "posix", "opens", through_link=False),
    Pattern("open", "`open` and `close` through a link", 30_000, "posix", "opens"),
    Pattern("getc", "`getc`", 4_000_000, "stdio", "reads"),
    Pattern("putc", "`putc`", 4_000_000, "stdio", "writes"),
    Pattern("fwrite", "`fwrite` of 4 bytes", 1_000_000, "stdio", "writes"),
    Pattern("alternate", "`pwrite` over 8 files", 100_000, "posix", "writes"),
    Pattern("cin", "`cin >> x`", 200_000, "stdio", "bytes_read"),
]
NUMBER = b"3.14159\n"


def check(bench: Bench, pattern: Pattern, file: Path) -> None:
    """A time means nothing unless every call was counted."""
    files = bench.report(bench.log("iotrace"))["files"]
    ours = (it for it in files if Path(it["path"]).parent == file.parent.resolve())
    seen = sum(it.get(pattern.layer, {}).get(pattern.total, 0) for it in ours)
    expected = pattern.rounds * (len(NUMBER) if pattern.name == "cin" else 1)
    if seen != expected:
        sys.exit(f"iotrace recorded {seen} {pattern.total} of {expected} for {pattern.name}")


def measure(bench: Bench, pattern: Pattern, file: Path) -> Row:
    def once(tracer: str, turn: int) -> float:
        command: Command
        if pattern.name == "cin":
            file.write_bytes(NUMBER * pattern.rounds)
            command = [bench.compile("numbers", "c++", ending="cpp"), file]
        else:
            file.write_bytes(bytes(pattern.rounds if pattern.name == "getc" else 0))
            program = bench.compile("patterns", "cc", 16 * turn)
            command = [program, pattern.name, pattern.rounds, file]
        return float(run([*bench.prefix(tracer), *command]))

    if pattern.name == "names":
        for number in range(pattern.rounds):
            file.with_suffix(f".{number:07}").touch()
    turns = [{it: once(it, turn) for it in bench.tracers()} for turn in range(bench.rounds)]
    check(bench, pattern, file)
    call = median(turn["none"] for turn in turns)
    added = {it: median(turn[it] - turn["none"] for turn in turns) for it in bench.tracers()}
    digits = 1 if call < 100 else 0
    row = against_darshan(f"Added per {pattern.title}", added, digits=digits)
    against = [f"the call takes {call:,.{digits}f} ns", row.against]
    return Row(row.measure, row.figure, "; ".join(filter(None, against)))


def patterns(bench: Bench) -> Iterator[Row]:
    for pattern in PATTERNS:
        top = bench.data if pattern.through_link else bench.scratch
        folder = top.joinpath(*(f"folder{depth}" for depth in range(7)))
        folder.mkdir(parents=True, exist_ok=True)
        yield measure(bench, pattern, folder / "file")
