"""Makes gpu_support importable: as a package, this folder would hide NVIDIA's `cuda`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
