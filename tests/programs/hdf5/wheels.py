"""Uses h5py and netCDF4 in turn. As wheels, each brings an HDF5 of its own."""

import h5py
import netCDF4
import numpy

values = numpy.arange(6000.0).reshape(60, 100)
with h5py.File("py.h5", "w") as ours, netCDF4.Dataset("py.nc", "w") as theirs:
    field = ours.create_group("g").create_dataset(
        "field", (60, 100), "f8", chunks=(30, 100), compression="gzip"
    )
    theirs.createDimension("y", 60)
    theirs.createDimension("x", 100)
    height = theirs.createVariable("height", "f8", ("y", "x"))
    for half in (slice(0, 30), slice(30, 60)):
        field[half] = values[half]
        height[half] = values[half]
    # These are made with no name, and linked afterwards.
    ours["x"] = values[0]
    ours["g"]["y"] = values[1]

with h5py.File("py.h5") as ours, netCDF4.Dataset("py.nc") as theirs:
    assert (ours["g/field"][:] == values).all()
    assert (theirs["height"][:] == values).all()

with open("/proc/self/maps") as maps:
    paths = {line.split()[-1] for line in maps if "libhdf5" in line and "_hl" not in line}
print(len(paths), h5py.version.hdf5_version, netCDF4.__hdf5libversion__)
