"""What the library adds to messages, and to polls that find nothing."""

import sys
from collections.abc import Iterator
from statistics import median

from bench_setup import Bench, Row, run

TURNS = 201  # as in messages.c

# The kind in messages.c, its rounds in each turn, the call that counts them, and the row's title.
KINDS = [
    ("send", 1500, "MPI_Send", "Added per `MPI_Irecv`, `MPI_Send` or `MPI_Wait`"),
    ("isend", 1500, "MPI_Isend", "Added per `MPI_Isend`, `MPI_Recv` or `MPI_Wait`"),
    ("sparse", 500, "MPI_Send", "The first of these with pauses, so that each call is timed"),
    ("test", 5000, "MPI_Test", "Added per `MPI_Test` that completes nothing"),
    ("iprobe", 5000, "MPI_Iprobe", "Added per `MPI_Iprobe` that finds nothing"),
    ("testany", 100, "MPI_Test", "Added per `MPI_Testany` on 512 requests, one of them a file's"),
]


def once(bench: Bench, kind: str, rounds: int, call: str, turn: int) -> tuple[float, float]:
    """The nanoseconds of a bare call, and those added to it."""
    program = bench.compile("messages", "mpicc.mpich", 16 * turn)
    command = [program, kind, rounds * TURNS, bench.data / "messages.dat"]
    words = run([*bench.prefix("iotrace", mpi=True), *map(str, command)]).split()
    calls = bench.report(bench.log("iotrace"))["calls"]
    seen = sum(it["count"] for it in calls if it["call"] == call)
    # A loop of polls counts as one call.
    if seen == 0 or (kind.endswith("send") and seen != rounds * TURNS):
        sys.exit(f"iotrace recorded {seen} calls of {call}")
    return float(words[-3]), float(words[-1])


def messages(bench: Bench) -> Iterator[Row]:
    for kind, rounds, call, title in KINDS:
        times = [once(bench, kind, rounds, call, turn) for turn in range(bench.rounds)]
        bare, added = (median(column) for column in zip(*times, strict=True))
        yield Row(title, f"{added:.1f} ns", f"the call takes {bare:,.0f} ns")
