# A series is stored a row at a time, in netCDF's default chunks. Cured: 1,000 rows at a time.
# rule: library-overhead
# io: all
# line: series\[
# never: HDF5's metadata|buffer
# absent: text-formatting
# advises: large slice
import sys
import time

import netCDF4
import numpy as np

rows = np.random.default_rng(1).random((25000, 8))
step = 1 if sys.argv[1] == "bad" else 1000
start = time.perf_counter()
with netCDF4.Dataset("series.nc", "w") as file:
    file.createDimension("time", None)
    file.createDimension("x", 8)
    series = file.createVariable("series", "f8", ("time", "x"))
    for at in range(0, len(rows), step):
        series[at : at + step, :] = rows[at : at + step]
print(f"elapsed {time.perf_counter() - start:.3f}")
