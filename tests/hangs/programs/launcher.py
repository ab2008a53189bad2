"""Starts a command and stays busy beside it. Usage: launcher.py PASTIME COMMAND...

All pastimes but `look` are work. They last 9 s, and then a line goes to the pipe that INPUT names.
"""

import hashlib
import os
import socket
import subprocess
import sys
import threading
import time


def spend(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def look():
    spend(1e-4)
    time.sleep(2e-4)


def compute():
    spend(5e-3)
    time.sleep(1e-3)


def hash_for_ever():
    """Without the GIL."""
    data = bytes(1 << 22)
    while True:
        hashlib.sha256(data)


def send_for_ever():
    while True:
        time.sleep(2e-3)
        THEIRS.send(b"x")


def download():
    OURS.recv(100)
    spend(2.5e-4)


OURS, THEIRS = socket.socketpair()
# What the main thread repeats, and what a second thread does.
PASTIMES = {
    "look": (look, None),
    "compute": (compute, None),
    "compute-aside": (look, hash_for_ever),
    "download": (download, send_for_ever),
}
step, aside = PASTIMES[sys.argv[1]]
threading.Thread(target=aside, daemon=True).start()
WORKS = sys.argv[1] != "look"
INPUT = os.open(os.environ["INPUT"], os.O_RDWR) if WORKS else None
END = time.monotonic() + (9 if WORKS else 60)
with subprocess.Popen(sys.argv[2:]) as job:
    while job.poll() is None and time.monotonic() < END:
        step()
    os.write(INPUT, b"\n") if WORKS else job.terminate()
