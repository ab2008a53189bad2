"""Stores results in SQLite, each in a transaction of its own, which syncs the disk.

The fix commits once. How much that gains depends on the disk under the working directory.
"""

# mypy: disable-error-code=import

import sqlite3

from variant import IS_FIXED

ROWS = 2200


def count_survivors(seed: int) -> int:
    survivors = 0
    for _ in range(9_000):
        seed = (seed * 75 + 74) % 65537
        survivors += seed > 30_000
    return survivors


def store_row(database: sqlite3.Connection, seed: int, survivors: int) -> None:
    database.execute("INSERT INTO trials VALUES (?, ?)", (seed, survivors))
    if not IS_FIXED:
        database.commit()


def main() -> None:
    database = sqlite3.connect("trials.sqlite")
    database.execute("CREATE TABLE trials (seed, survivors)")
    for seed in range(ROWS):
        store_row(database, seed, count_survivors(seed))
    database.commit()
    database.close()


main()
