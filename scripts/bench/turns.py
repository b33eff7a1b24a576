"""Times jobs in short turns, so that a machine whose speed drifts slows each alike."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

from bench_setup import Command, environment

TURN_SECONDS = 0.05
# Two cores of a virtual machine seldom have one speed, so jobs of one thread take turns on the same.
ON_ONE_CORE: Command = ["taskset", "-c", max(os.sched_getaffinity(0))]


def family(pid: int) -> list[int]:
    """A process and all that descend from it."""
    found = [pid]
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in listing.read_text().split():
                found += family(int(child))
    return found


def send(processes: list[int], number: signal.Signals) -> None:
    for pid in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Job:
    """A command that runs only in its turns, and the time that those took. It must print little."""

    def __init__(self, command: Command, turn: float) -> None:
        self.turn = turn
        self.words = [str(word) for word in command]
        start = time.perf_counter()
        self.process = subprocess.Popen(self.words, stdout=subprocess.PIPE, env=environment())
        self.exit = os.pidfd_open(self.process.pid)
        self.stopped: list[int] = []
        self.seconds = time.perf_counter() - start
        self.take_turn()

    def take_turn(self) -> None:
        start = time.perf_counter()
        send(self.stopped, signal.SIGCONT)
        has_ended = select.select([self.exit], [], [], self.turn)[0]
        if not has_ended:
            send(self.stopped or family(self.process.pid), signal.SIGSTOP)
        # The job stands from here on, and the search for new processes is longer if it has more.
        self.seconds += time.perf_counter() - start
        if has_ended:
            self.stopped = []
            os.close(self.exit)
            printed = self.process.communicate()[0].decode(errors="replace")
            if self.process.returncode:
                sys.exit(f"{' '.join(self.words)} ended with {self.process.returncode}:\n{printed}")
        else:
            self.stopped = family(self.process.pid)
            send(self.stopped, signal.SIGSTOP)


def in_turns(commands: list[Command], turn: float = TURN_SECONDS) -> list[float]:
    """The seconds for which each command ran."""
    jobs: list[Job] = []
    try:
        jobs.extend(Job(command, turn) for command in commands)
        while running := [job for job in jobs if job.stopped]:
            for job in running:
                job.take_turn()
    finally:
        for job in jobs:
            send(job.stopped, signal.SIGKILL)
    return [job.seconds for job in jobs]
