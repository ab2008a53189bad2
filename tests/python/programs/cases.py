"""Programs with a known profile. The argument names one. Tests find lines by their comments."""

import ctypes
import gc
import os
import sys
import threading
import time
import zlib

libc = ctypes.CDLL(None)


def repeat(seconds, work):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()


def add():
    return sum(map(abs, range(20000)))  # add


def pack(data=os.urandom(200_000)):
    zlib.compress(data)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(first, second):
    add()
    return 0


def sort():
    libc.qsort(ctypes.create_string_buffer(8), 8, 1, compare)


def in_kernel():
    os.urandom(1 << 20)


def nap():
    time.sleep(0.4)


def phases():
    for work in add, pack, sort, in_kernel:
        repeat(0.4, work)
    nap()


def contend():
    threads = [threading.Thread(target=repeat, args=(0.6, add)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class SlowFinder:
    def find_spec(self, *_):
        repeat(0.4, add)


def housekeeping():
    sys.meta_path.insert(0, SlowFinder())
    import colorsys  # noqa: F401

    gc.disable()
    garbage = [[] for _ in range(300_000)]
    repeat(0.8, gc.collect)
    repeat(0.4, add)
    return garbage


def spoilt():
    repeat(0.2, add)


def spoil():
    """Points the file name of a running function at nothing."""
    code = spoilt.__code__
    words = (ctypes.c_void_p * 20).from_address(id(code))
    index = list(words).index(id(code.co_filename))
    words[index] = 8
    spoilt()
    words[index] = id(spoil.__code__.co_filename)
    repeat(0.3, pack)


def shield():
    set_dumpable = 4
    libc.prctl(set_dumpable, 0, 0, 0, 0)
    repeat(0.5, add)


globals()[sys.argv[1]]()
