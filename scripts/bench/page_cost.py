"""How large the HTML page of a large job is, and how soon a new browser has drawn it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench_setup import Bench, Command, Row, run
from chromium import new_tab

RANKS = 16384
MOST_ROUNDS = 5
JOBS: dict[str, Command] = {
    "a healthy job": ["job"],
    "a late rank": ["job", "--cause", "late-arrival"],
    "a file for each rank": ["large", "--events", 2_000_000, "--files", RANKS, "--collectives", 20],
}

# Milliseconds from the request for the page to the end of the frame after every chart is painted.
DRAWN = """new Promise((done) => {
  const afterFrame = () => requestAnimationFrame(() => setTimeout(() => done(performance.now())));
  const poll = () => (document.body?.dataset.drawn ? afterFrame() : setTimeout(poll, 10));
  poll();
})"""


def seconds_to_draw(bench: Bench, file: Path) -> float:
    with (
        tempfile.TemporaryDirectory(dir=bench.scratch, ignore_cleanup_errors=True) as folder,
        new_tab(Path(folder, "profile")) as tab,
    ):
        tab.open(file)
        return float(tab.evaluate(DRAWN)) / 1000


def page(bench: Bench) -> Iterator[Row]:
    trace, file = bench.scratch / "page.bin", bench.scratch / "page.html"
    for name, job in JOBS.items():
        run([bench.tool("iotrace-simulate"), *job, "--ranks", RANKS, "-o", trace])
        run([bench.tool("iotrace"), "analyze", trace, "--html", file])
        times = [seconds_to_draw(bench, file) for _ in range(min(bench.rounds, MOST_ROUNDS))]
        yield Row(
            f"The page for {RANKS:,} ranks, {name}",
            f"{file.stat().st_size / 1e6:.1f} MB, drawn in {median(times):.2f} s",
            f"at most {max(times):.2f} s in {len(times)} new browsers",
        )
