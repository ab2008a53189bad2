"""Launches one short kernel a step on the test double. Usage: single_launches.py DOUBLE"""

import ctypes
import sys
import time

driver = ctypes.CDLL(sys.argv[1])
driver.double_launch.argtypes = [ctypes.c_char_p, ctypes.c_int64]

driver.cuInit(0)
for _ in range(60_000):
    end_s = time.perf_counter() + 30e-6
    while time.perf_counter() < end_s:
        pass
    driver.double_launch(b"short", 8000)
driver.cuCtxSynchronize()
