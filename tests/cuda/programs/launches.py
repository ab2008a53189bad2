"""Launches kernels on the test double from known lines. Usage: launches.py DOUBLE"""

import ctypes
import sys
import time

driver = ctypes.CDLL(sys.argv[1])
driver.double_launch.argtypes = [ctypes.c_char_p, ctypes.c_int64]


def forward():
    driver.double_launch(b"matmul", 3_000_000)  # forward


def backward():
    driver.double_launch(b"matmul", 1_000_000)  # backward
    driver.double_launch(b"update", 1_000_000)  # update


def augment():
    end_s = time.perf_counter() + 0.03
    while time.perf_counter() < end_s:
        pass


driver.cuInit(0)
for _ in range(100):
    augment()
    forward()
    backward()
    driver.cuCtxSynchronize()
