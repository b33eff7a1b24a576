#!/usr/bin/env python3
"""Run the hazard cases that fit another MPI, or 64-bit Arm under qemu."""

import sys

import run

# Emulated programs cannot start one another without binfmt_misc.
STARTS_A_PROGRAM = {
    "exec",
    "exec_lists",
    "lock_on_program",
    "sampled_children",
    "seccomp_then_exec",
    "spawn_system",
    "vfork_dup2",
}
NEEDS_A_LIBRARY = {"address_sanitizer", "jemalloc"}
NEEDS_WIPE_ON_FORK = {"fork_without_handlers"}
# qemu makes a fork of a vfork.
NEEDS_VFORK = {"loop_in_children"}
# A child can inherit qemu's own lock on its table of paths from another thread, and hang in qemu.
HANGS_QEMU = {"fork_threaded"}
# qemu lacks preadv2 and pwritev2.
NEEDS_NEWER_CALLS = {"raw_calls"}
# qemu refuses seccomp, has threads of its own, and takes much address space.
NEEDS_CONFINEMENT = {
    "lock_all_memory",
    "new_namespaces",
    "seccomp_each_call",
    "seccomp_no_tasks",
    "seccomp_strict",
}
NEEDS_LINUX = NEEDS_WIPE_ON_FORK | NEEDS_VFORK | NEEDS_NEWER_CALLS | NEEDS_CONFINEMENT
NOT_EMULATED = STARTS_A_PROGRAM | NEEDS_A_LIBRARY | NEEDS_LINUX | HANGS_QEMU


class OneMpi(run.Tracer):
    """The C cases of one family, with whatever its mpicc and mpirun on PATH stand for."""

    family = ""
    skipped = ()

    def fits(self, case):
        is_wanted = case.source.suffix == ".c" and case.source.stem not in self.skipped
        return is_wanted and case.mpi == self.family


class Emulated(run.Tracer):
    """The compiled cases without MPI, for Arm."""

    def __init__(self, lib, cli):
        super().__init__(lib, cli)
        # /proc shows qemu's variables and not the program's, so only a name ties a fork to its run.
        run.ENVIRONMENT.update(IOTRACE_RUN="emulated", QEMU_SET_ENV="LD_PRELOAD=")

    def fits(self, case):
        compiled = case.source.suffix in (".c", ".cpp")
        return compiled and not case.mpi and case.source.stem not in NOT_EMULATED

    def program(self, case):
        program = run.build(case, cross="aarch64-linux-gnu-")
        return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", *program]

    def prefix(self, case, traces):
        env, preload, output = super().prefix(case, traces)
        return [env, f"QEMU_SET_ENV={preload}", output]


if __name__ == "__main__":
    parser = run.argument_parser(__doc__)
    parser.add_argument("--lib", type=run.Path, required=True)
    parser.add_argument("--cli", type=run.Path, required=True)
    platform = parser.add_mutually_exclusive_group(required=True)
    platform.add_argument("--mpi", choices=["mpich", "openmpi"])
    platform.add_argument("--aarch64", action="store_true")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME", help="with --mpi")
    arguments = parser.parse_args()
    OneMpi.family, OneMpi.skipped = arguments.mpi, arguments.skip
    tracer = (Emulated if arguments.aarch64 else OneMpi)(arguments.lib, arguments.cli)
    sys.exit(run.run_suite(tracer, arguments.cases, arguments.only))
