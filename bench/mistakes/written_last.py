"""Pairs that were written after the findings, so that no finding can have been fitted to them.

They are counted apart. Add them here as in catalogue.py, with their files in programs/.
"""

from mistakes.pair import Pair

PAIRS: list[Pair] = []
