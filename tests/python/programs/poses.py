"""Parks threads in all kinds of frame, and prints their stacks as Python itself sees them."""

import asyncio
import gc
import importlib.util
import json
import os
import sys
import threading
import time

parked = threading.Semaphore(0)
never = threading.Lock()
never.acquire()


def park(*_):
    parked.release(), never.acquire()


def generator():
    yield park()


async def coroutine():
    park()


class Built:
    def __init__(self, parks):
        if parks:
            park()


class Path(str):
    pass


class Finder:
    def find_spec(self, name, *_):
        return park() if name == "parked" else None


def build():
    # The interpreter has specialized the call by the last time.
    for count in range(200):
        Built(count == 199)


def recurse(depth):
    return recurse(depth - 1) if depth else park()


def named(name, file):
    code = compile(f"\n\ndef {name}():\n  park()\n{name}()", file, "exec")
    exec(code, {"park": park})


POSES = {
    "generator": lambda: sum(generator()),
    "coroutine": lambda: asyncio.run(coroutine()),
    "callback": lambda: sorted([1], key=park),
    "constructor": build,
    "deep": lambda: recurse(400),
    "latin": lambda: named("größe", "é.py"),
    "wide": lambda: named("函数", "😀\udcff.py"),
    "subclass": lambda: named("plain", Path("sub.py")),
    "import": lambda: importlib.import_module("parked"),
}


def stack_of(thread):
    frame, stack = sys._current_frames()[thread.ident], []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        stack.append(f"{name}|{frame.f_code.co_filename}|{frame.f_lineno}")
        frame = frame.f_back
    return stack


gc.disable()
sys.meta_path.append(Finder())
if "fork" in sys.argv and os.fork():
    os.wait()
    sys.exit()
threads = {name: threading.Thread(target=pose, daemon=True) for name, pose in POSES.items()}
for thread in threads.values():
    thread.start()
    parked.acquire()
while not all(stack_of(thread)[0].startswith("park|") for thread in threads.values()):
    time.sleep(0.01)
poses = {name: [thread.native_id, stack_of(thread)] for name, thread in threads.items()}
print(json.dumps({"pid": os.getpid(), "poses": poses}), flush=True)
sys.stdin.read()
