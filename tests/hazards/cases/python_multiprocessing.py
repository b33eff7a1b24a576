# Workers made by fork and by spawn each save an array with NumPy and write to a shared log.
# expect: array*.bin posix+stdio bytes_written=6400
# expect: log.txt posix opens=8 writes=8 bytes_written=40
import multiprocessing

import numpy


def work(index):
    numpy.arange(100, dtype="f8").tofile(f"array{index}.bin")
    with open("log.txt", "a") as log:
        log.write("done\n")


if __name__ == "__main__":
    for first, method in ((0, "fork"), (4, "spawn")):
        # Leaving the block ends the workers with SIGTERM.
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(work, range(first, first + 4))
