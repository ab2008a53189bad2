"""The first argument chooses between the mistake and its fix."""

import sys

if sys.argv[1:2] not in (["slow"], ["fixed"]):
    raise SystemExit(f"{sys.argv[0]}: the first argument must be slow or fixed")

IS_FIXED = sys.argv[1] == "fixed"
