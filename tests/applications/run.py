"""Traces real applications, and sets each verdict beside their own timers and the advice's gain."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
HEAD = (
    "| Job | Run, s | I/O by its own timer, s | I/O by iotrace, s | First finding | Estimate, s "
    "| Gain, s |\n|---|--:|--:|--:|---|--:|--:|"
)


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    # Each match's group is seconds of I/O by the program's own clock, and they are added up.
    timer: str | None = None
    # The same job with the advice followed.
    cured: str | None = None


@dataclass(frozen=True)
class Run:
    seconds: float
    own_io: float | None
    io: float
    first: str
    estimate: float | None


def jobs(adios2: Path) -> list[Job]:
    lammps = f"mpirun.openmpi -n 2 lmp -in {HERE}/melt.lammps -var dump"
    h5py = f"mpirun.openmpi -n 2 /usr/bin/python3 {HERE}/fields_h5py.py"
    adios = f"{adios2}/bin/mpiexec.gforker -n 2 {adios2}/bin/python {HERE}/fields_adios2.py"
    merging = "env OMPI_MCA_fcoll=vulcan OMPI_MCA_fbtl_posix_write_datasieving=0"
    fio = "fio --name=job --size=64m --bs=4k --rw=randwrite --ioengine"
    output, printed = r"Output +\|[^|]+\|[^|]+\| (\S+)", r"I/O seconds: (\S+)"
    return [
        Job("lammps-none", f"{lammps} none", output),
        Job("lammps-text", f"{lammps} text", output, f"{lammps} binary"),
        Job("lammps-gz", f"{lammps} gz", output, f"{lammps} plain"),
        Job("espresso", f"mpirun.openmpi -n 2 pw.x -nk 2 -in {HERE}/silicon.in"),
        Job("h5py-blocks", f"{h5py} blocks", printed),
        Job("h5py-columns", f"{h5py} columns", printed, f"{merging} {h5py} collective"),
        Job("adios2-plain", f"{adios} plain", printed),
        Job("adios2-bzip2", f"{adios} 9", printed, f"{adios} plain"),
        Job("fio-mmap", f"{fio} mmap"),
    ]


def trace(cli: Path, command: str, timer: str | None, keep: Path | None) -> Run:
    with tempfile.TemporaryDirectory() as folder:

        def iotrace(*words: str) -> str:
            done = subprocess.run([cli, *words], cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
            return done.stdout

        printed = iotrace("run", "--quiet", "--", *command.split())
        report = json.loads(iotrace("analyze", "--json"))
        if keep:
            shutil.copy(Path(folder, "trace.bin"), keep)
            keep.with_suffix(".out").write_text(printed)
    times = [float(seconds) for seconds in re.findall(timer, printed)] if timer else []
    first = next(iter(report["findings"]), None)
    return Run(
        seconds=report["job"]["seconds"],
        own_io=sum(times) if times else None,
        io=report["account"]["io"],
        first=f"`{first['rule']}`, {first['severity']}" if first else "none",
        estimate=first["seconds"] if first else None,
    )


def middle(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{statistics.median(known):.2f}" if known else ""


def row(job: Job, cli: Path, repeats: int, keep: Path | None) -> str:
    runs, gains = [], []
    kept = [keep and keep / f"{job.name}{ending}.bin" for ending in ("", "-cured")]
    # In turns, so that a change in the machine's speed touches both alike.
    for _ in range(repeats):
        runs.append(trace(cli, job.command, job.timer, kept[0]))
        if job.cured:
            gains.append(runs[-1].seconds - trace(cli, job.cured, None, kept[1]).seconds)
    first = statistics.mode(run.first for run in runs)
    agreeing = [run for run in runs if run.first == first]
    cells = [
        job.name,
        middle([run.seconds for run in runs]),
        middle([run.own_io for run in runs]),
        middle([run.io for run in runs]),
        f"{first} ({len(agreeing)} of {repeats})",
        middle([run.estimate for run in agreeing]),
        middle(gains),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", type=Path, required=True, help="the iotrace command")
    parser.add_argument("--adios2", type=Path, required=True, help="its conda environment")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for each job's last trace and output")
    parser.add_argument("names", nargs="*", help="only the jobs whose names start so")
    args = parser.parse_args()
    known = jobs(args.adios2.resolve())
    chosen = [job for job in known if job.name.startswith(tuple(args.names) or "")]
    if not chosen or args.repeats < 1:
        parser.error(f"give 1 or more repeats, and some of: {' '.join(job.name for job in known)}")
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    print(HEAD)
    for job in chosen:
        print(row(job, args.cli.resolve(), args.repeats, args.keep), flush=True)


if __name__ == "__main__":
    main()
