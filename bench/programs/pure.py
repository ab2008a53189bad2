"""Usage: pure.py ROUNDS. Plain Python: calls, dictionaries and strings, some frames deep."""

import sys


def distance(first: str, second: str) -> int:
    row = list(range(len(second) + 1))
    for i, left in enumerate(first, 1):
        above, row = row, [i]
        for j, right in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (left != right)))
    return row[-1]


def paths(depth: int) -> int:
    return 1 if depth < 2 else paths(depth - 1) + paths(depth - 2)


def census(words: list[str]) -> dict[int, int]:
    counts: dict[int, int] = {}
    for first, second in zip(words, words[1:]):
        apart = distance(first, second)
        counts[apart] = counts.get(apart, 0) + 1
    return counts


def main() -> None:
    words = [f"{number**3:x}" for number in range(1000, 1300)]
    print("loop begins", flush=True)
    for _ in range(int(sys.argv[1])):
        census(words)
        paths(22)
    print("loop ends", flush=True)


main()
