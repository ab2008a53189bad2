"""Decodes map layers from JSON. Each point is a list, so the collector runs again and again over
data that has no cycles. The fix turns the collector off.
"""

# mypy: disable-error-code=import

import gc
import json

from variant import IS_FIXED

LAYERS = 13
SHAPES = 4000
POINTS = 100

Shape = list[list[int]]


def decode_layer(text: str) -> list[Shape]:
    shapes: list[Shape] = json.loads(text)
    return shapes


def main() -> None:
    if IS_FIXED:
        gc.disable()
    shape = json.dumps([[point, point * 7 % 100] for point in range(POINTS)])
    text = f"[{','.join([shape] * SHAPES)}]"
    layer: list[Shape] = []
    height = 0
    for _ in range(LAYERS):
        layer = decode_layer(text)
        height += sum(max(y for _, y in outline) for outline in layer)
    print(height)


if __name__ == "__main__":
    main()
