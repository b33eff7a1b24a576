"""Programs whose lines iotrace must find. Python's own traceback says what is right."""

import asyncio
import ctypes
import os
import sys
import threading
import time
import traceback


def own_lines() -> str:
    """Those of the caller and its callers in this file, innermost first."""
    frames = traceback.StackSummary.extract(
        traceback.walk_stack(sys._getframe(1)), lookup_lines=False
    )
    return "-".join(str(frame.lineno) for frame in frames if frame.filename == __file__)


def touch(_: object = None) -> int:
    os.close(os.open(f"at-{own_lines()}", os.O_CREAT | os.O_WRONLY))
    return 0


class Saver:
    def __init__(self, is_due: bool) -> None:
        if is_due:
            touch()


def größe_測定():
    yield touch(
        None,
    )


async def waits() -> None:
    await asyncio.sleep(0)
    touch()


def sites() -> None:
    """Makes ten files, each named after the lines from which it was opened."""
    touch()
    # By the end the interpreter has specialised this call.
    for step in range(200):
        Saver(step == 199)
    list(größe_測定())
    sorted([1], key=touch)
    _ = [touch() for _ in range(1)]
    try:
        raise ValueError
    except ValueError:
        touch()
    asyncio.run(waits())
    # Steps of lines and of instructions that fit no single entry of a line table.
    exec(compile("\n" * 700 + "x = [len('')]\n" * 300 + "touch()", __file__, "exec"))
    thread = threading.Thread(target=touch)
    thread.start()
    thread.join()
    if os.fork() == 0:
        os._exit(touch())
    os.wait()


def stand(wait) -> None:
    """Waits, and says in the name of a folder where it stands."""
    wait(os.mkdir(f"stuck-{threading.get_native_id()}-{own_lines()}"))


def stuck() -> None:
    """Three threads, of which one is in a forked child and one is busy."""
    until_orphaned, parents_end = os.pipe()
    if os.fork() == 0:
        os.close(parents_end)
        stand(lambda _: os.read(until_orphaned, 1))
        os._exit(0)
    threading.Thread(target=stand, args=[lambda _: threading.Event().wait()]).start()
    stand(lambda _: sum(1 for _ in iter(int, 1)))


def dies() -> None:
    """Once `go` is there, a thread ends where it stands, as in a kill. Then the main one stands."""

    def end(_: object) -> None:
        while not os.path.exists("go"):
            time.sleep(0.01)
        # `pthread_exit` would tidy up the stack on which some of the frames lie.
        ctypes.CDLL(None).syscall({"x86_64": 60, "aarch64": 93}[os.uname().machine], 0)

    thread = threading.Thread(target=stand, args=[end])
    thread.start()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.01)
    stand(lambda _: threading.Event().wait())


def storm() -> None:
    with open("out.dat", "wb", buffering=0) as out:
        for _ in range(100_000):
            out.write(b"x")  # the write


def yields() -> None:
    """Generators within generators hand values up until `go` is there."""

    def values(depth: int):
        yield from values(depth - 1) if depth else range(1000)

    open("begun", "w").close()
    while not os.path.exists("go"):
        sum(values(8))


{it.__name__: it for it in (sites, stuck, dies, storm, yields)}[sys.argv[1]]()
