"""A worker waits for a lock that its parent holds, until the parent gives up and ends it."""

import fcntl
import multiprocessing


def work():
    with open("results", "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)


with open("results", "a") as held:
    fcntl.flock(held, fcntl.LOCK_EX)
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join(2)
    worker.kill()
    worker.join()
