"""Launches short kernels on the test double for some seconds. Usage: fast_launches.py DOUBLE"""

import ctypes
import sys
import time

driver = ctypes.CDLL(sys.argv[1])
driver.double_launch.argtypes = [ctypes.c_char_p, ctypes.c_int64]


def work():
    end_s = time.perf_counter() + 20e-6
    while time.perf_counter() < end_s:
        pass


driver.cuInit(0)
end_s = time.monotonic() + 6
while time.monotonic() < end_s:
    for _ in range(3):
        work()
        driver.double_launch(b"short", 2000)  # often
    work()
    driver.double_launch(b"short", 2000)  # seldom
driver.cuCtxSynchronize()
