"""Compares revisions of documents with difflib, in a pool of threads. The fix uses processes."""

# mypy: disable-error-code=import

import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from difflib import SequenceMatcher

from variant import IS_FIXED

DOCUMENTS = 80
WORDS = 4000


def compare_revisions(document: int) -> float:
    generator = random.Random(document)
    old = generator.choices(range(300), k=WORDS)
    new = [word if generator.random() < 0.95 else -1 for word in old]
    return SequenceMatcher(None, old, new, autojunk=False).ratio()


def main() -> None:
    with ProcessPoolExecutor(2) if IS_FIXED else ThreadPoolExecutor(2) as pool:
        print(sum(pool.map(compare_revisions, range(DOCUMENTS))) / DOCUMENTS)


if __name__ == "__main__":
    main()
