#!/usr/bin/env bash
# Runs the tests and benchmarks that need a real GPU. Usage: bench/cuda/all.sh [BUILD]
# It needs nvcc and pytest, uses ncu, Open MPI and PyTorch, and wants the GPU to itself.
set -uo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
LAGLINE_BUILD=$(realpath "${1:-$root/build}")
export LAGLINE_BUILD
lagline=$LAGLINE_BUILD/bin/lagline

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader || exit
status=0
python3 -B -m pytest -q -rsP "$root"/tests/cuda/test_real_*.py "$root"/tests/training/test_exchanges.py \
  "$root"/tests/hangs/test_torch.py || status=1
python3 "$root/bench/cuda/variance.py" "$lagline" "$LAGLINE_BUILD/tests/cuda/programs/workload" ||
  status=1
python3 "$root/bench/cuda/overhead.py" launch-bound --lagline "$lagline" || status=1
python3 "$root/bench/cuda/overhead.py" gpu-bound --lagline "$lagline" --tools lagline || status=1
(cd "$root/bench" && python3 -m training.healthy "$lagline" "$(mktemp -d)" 2) || status=1
exit $status
