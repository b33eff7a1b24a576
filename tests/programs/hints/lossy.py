"""Writes one chunk row by row, through a lossy filter and a lossless one, with too small a cache.

It prints a checksum of each dataset, and the cache that each had when it was made and opened.
"""

import zlib

import h5py
import numpy

values = numpy.random.default_rng(1).normal(size=(16, 512)) - numpy.arange(16)[:, None] / 7
shape = {"shape": values.shape, "chunks": values.shape, "dtype": "f8"}


def fill(dataset):
    for row, line in enumerate(values):
        dataset[row] = line
    print(dataset.name, dataset.id.get_access_plist().get_chunk_cache()[1])


with h5py.File("out.h5", "w", rdcc_nbytes=1024) as out:
    fill(out.create_dataset("made", scaleoffset=1, **shape))
    fill(out.create_dataset("exact", compression="gzip", **shape))
    for name in ("named", "referred"):
        out.create_dataset(name, scaleoffset=1, **shape)
    out.attrs["reference"] = out["referred"].ref
with h5py.File("out.h5", "r+", rdcc_nbytes=1024) as out:
    fill(out["named"])
    fill(out[out.attrs["reference"]])
with h5py.File("out.h5", rdcc_nbytes=1024) as out:
    print("read", out["made"].id.get_access_plist().get_chunk_cache()[1])
    print(*(zlib.crc32(dataset[:].tobytes()) for dataset in out.values()))
