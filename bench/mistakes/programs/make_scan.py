"""Writes one volume for scan_slices.py, both compressed and plain."""

# mypy: disable-error-code=import

import numpy

volume = numpy.random.default_rng(1).integers(0, 64, (480, 32, 32), dtype=numpy.uint8)
numpy.savez_compressed("scan.npz", volume=volume)
numpy.save("scan.npy", volume)
