#!/usr/bin/env bash
# Runs the heat solver on two ranks under Lagline, while a busy loop takes half of rank 1's core for
# two seconds. Usage: demo.sh BUILD_FOLDER
set -euo pipefail
source_file=$(realpath "$(dirname "$0")/heat.c")
export PATH="$PWD/$1/bin:$1/bin:$PATH"
solver="$1/demo/heat"

# Debian may have several MPIs, and its plain mpicc and mpirun need not be of the same one.
mpi=
if command -v mpicc.openmpi >/dev/null; then mpi=.openmpi; fi
mkdir -p "$1/demo"
"mpicc$mpi" -O2 -g -o "$solver" "$source_file"

# The first and the last CPU that we may use.
allowed=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
first=${allowed%%[,-]*}
last=${allowed##*[,-]}
if [[ $first == "$last" ]]; then
  echo "The demo needs two CPUs, and this shell may use only CPU $first." >&2
  exit 1
fi

echo
echo "Running a solver on 2 ranks for 6 s, with a busy loop on rank 1's core from 2 s to 4 s."
(
  sleep 2
  timeout 2 taskset -c "$last" sh -c 'while :; do :; done' || true
) &
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_hwloc_base_use_hwthreads_as_cpus=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_btl_vader_single_copy_mechanism=none
lagline run -- "mpirun$mpi" -n 1 taskset -c "$first" "$solver" 6s \
  : -n 1 taskset -c "$last" "$solver" 6s
wait
