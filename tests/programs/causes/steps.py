"""Saves or loads at each step, in the wasteful way that the argument names."""

import sys

import h5py  # type: ignore[import-untyped]
import numpy

if sys.argv[1] == "anew":
    for _ in range(10):
        numpy.save("state.npy", numpy.ones(1 << 20))
elif sys.argv[1] == "load":
    numpy.save("mesh.npy", numpy.ones(1 << 20))
    for _ in range(20):
        numpy.load("mesh.npy")
elif sys.argv[1] == "reopen":
    with h5py.File("steps.h5", "w") as out:
        out.create_dataset("x", (4000, 100), "f8")
    for step in range(4000):
        with h5py.File("steps.h5", "a") as out:
            out["x"][step] = step
elif sys.argv[1] == "index":
    with h5py.File("steps.h5", "w") as out:
        out.create_dataset("x", (4000, 100), "f8")
        for step in range(4000):
            out["x"][step] = step
else:
    with h5py.File("steps.h5", "w", rdcc_nbytes=1 << 20) as out:
        field = out.create_dataset("x", (4, 512, 512), "f8", chunks=(4, 256, 256), compression=1)
        for step in range(4):
            field[step] = numpy.arange(512 * 512).reshape(512, 512)
