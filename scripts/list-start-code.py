#!/usr/bin/env python3
"""List the library's functions that a script's `cat` runs, which the linker then puts together.

    scripts/list-start-code.py target/release/libiotrace.so > interpose/start.txt

It needs valgrind. A list that is out of date costs a short process some page faults, and no more.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# What valgrind does not show: a shell from its fork to its exec, and an errand.
UNSEEN = """*4load11before_fork* *4load8in_child* *15in_forked_child* *3sys5clock* execve
    *14note_if_static* *6Filter6traces* *19from_bytes_with_nul* *10end_errand* waitpid
    *6errand* *drop_in_place*signals..Blocked*"""


def functions(library: Path) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file").write_text("x")
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
        command = [*valgrind, "--callgrind-out-file=calls", "cat", "file"]
        # The second run adds to a trace that is there.
        for _ in range(2):
            variables = os.environ | {"LD_PRELOAD": str(library)}
            subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
        ran = set(re.findall(r"(?m)^fn=([^'\n]+)", Path(folder, "calls").read_text()))
    symbols = subprocess.run(["nm", "--defined-only", library], capture_output=True, check=True)
    return ran.intersection(symbols.stdout.decode().split())


def pattern(name: str) -> str:
    """Without the hashes, which differ from build to build."""
    name = re.sub(r"17h[0-9a-f]{16}E.*|\.\d+$", "*", name)
    return re.sub(r"Cs[0-9A-Za-z]+_", "Cs*_", name).replace("$", "?")


if __name__ == "__main__":
    found = {pattern(name) for name in functions(Path(sys.argv[1]).resolve())}
    print("# Written by scripts/list-start-code.py.", *UNSEEN.split(), *sorted(found), sep="\n")
