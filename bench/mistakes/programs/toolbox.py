"""A tool of many commands, which imports what any of them needs before it runs one.

This command needs none of that. The fix imports only what the command needs.
"""

# mypy: disable-error-code=import

import importlib
from typing import Iterable

from variant import IS_FIXED

BACKENDS: dict[str, list[str]] = {
    "train": ["torch"],
    "derive": ["sympy"],
    "count": [],
}
LIMIT = 220_000


def load_backends(commands: Iterable[str]) -> None:
    for command in commands:
        for module in BACKENDS[command]:
            importlib.import_module(module)


def count_collatz_steps() -> int:
    steps = 0
    for number in range(1, LIMIT):
        while number != 1:
            number = 3 * number + 1 if number % 2 else number // 2
            steps += 1
    return steps


load_backends(["count"] if IS_FIXED else BACKENDS)
print(count_collatz_steps())
