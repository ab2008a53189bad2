"""Has the reader record this interpreter's memory. Usage: python_seed.py READER FOLDER"""

import os
import sys


def waiting_größe():
    name = f"{sys.argv[2]}/3.{sys.version_info.minor}"
    yield os.system(f"'{sys.argv[1]}' image {os.getpid()} > '{name}'")


sys.exit(any(waiting_größe()))
