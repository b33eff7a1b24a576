"""fields_h5py.py blocks|columns|collective: computes and saves fields with parallel h5py."""

import sys
import time
from contextlib import nullcontext

import h5py
import numpy as np
from mpi4py import MPI

mode, world = sys.argv[1], MPI.COMM_WORLD
rows, columns = 65536, 16
field = np.random.default_rng(world.rank).random((rows, columns))
saving = 0.0
with h5py.File("fields.h5", "w", driver="mpio", comm=world) as file:
    for step in range(6):
        for _ in range(20):
            field = np.sin(field) + 0.1
        world.Barrier()
        start = time.perf_counter()
        if mode == "blocks":
            dataset = file.create_dataset(f"step{step}", (world.size, rows, columns), "f8")
            dataset[world.rank] = field
        else:
            dataset = file.create_dataset(f"step{step}", (rows, world.size * columns), "f8")
            with dataset.collective if mode == "collective" else nullcontext():
                dataset[:, world.rank * columns : (world.rank + 1) * columns] = field
        saving += time.perf_counter() - start
saving = world.allreduce(saving, MPI.MAX)
if world.rank == 0:
    print(f"I/O seconds: {saving:.3f}")
