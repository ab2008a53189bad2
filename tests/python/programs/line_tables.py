"""Prints the line tables of some of the standard library, each with what Python makes of it."""

import argparse
import dis
import json
import sys
import tarfile

FAR_APART = "def f(a):\n while a:\n  a += 1" + "\n" * 700 + "  a = [" + "a, " * 400 + "]"


def within(code):
    yield code
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            yield from within(constant)


def lines_of(code):
    if hasattr(code, "co_lines"):
        return [line for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, lines = dict(dis.findlinestarts(code)), [None]
    for offset in range(0, len(code.co_code), 2):
        lines.append(starts.get(offset, lines[-1]))
    return lines[1:]


tables = []
for text in [FAR_APART] + [open(module.__file__).read() for module in (argparse, tarfile)]:
    for code in within(compile(text, "", "exec")):
        table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
        tables.append([code.co_firstlineno, table.hex() or "-", lines_of(code)])
print(json.dumps([sys.version_info.minor, tables]))
