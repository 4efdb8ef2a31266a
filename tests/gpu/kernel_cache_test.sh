#!/usr/bin/env bash
# What one process compiles serves the next, unless it is damaged or for another GPU.
# shellcheck source=tests/gpu/check.sh
source "$(dirname "$0")/check.sh" "$1"

export RUNNEL_CACHE_DIR=$PWD/kernels CUDA_DOUBLES_COUNTS=counts RUNNEL_SOFT_PLACEMENT=false
printf 'input x: f32[n]\nwith device("/GPU:0") { y = x * x + 1 }\n' >model.rnl

# compiles COUNT: a run gives the right answer with that many compilations, besides the one that
# checks NVRTC. There are two kernels: the graph's, and the one that checks vectorised code.
compiles() {
    prints $'2.0\n5.0' runnel run model.rnl --feed 'x=[1,2]' --fetch y=- &&
        has "$(<counts)" "compilations $(($1 + 1))"$'\n'
}

compiles 2
compiles 0
for entry in kernels/*; do truncate --size -1 "$entry"; done
compiles 2
compiles 0
CUDA_DOUBLES_CAPABILITY=90 compiles 2
RUNNEL_LIBRARY_PATH=$libraries/../12 compiles 2
compiles 0

# A cache past its bound loses the entries that were used longest ago, and no other file.
entry() { printf 'kernels/%032x.kernel' "$1"; }
touch -d '9 days ago' kernels/*
for age in 1 2 3; do
    truncate --size 50M "$(entry $age)" && touch -d "$age days ago" "$(entry $age)"
done
truncate --size 200M kernels/notes.kernel
compiles 0
CUDA_DOUBLES_CAPABILITY=80 compiles 2
exits 0 ls "$(entry 1)" "$(entry 2)" kernels/notes.kernel
exits 1 test -e "$(entry 3)"
compiles 0
CUDA_DOUBLES_CAPABILITY=90 compiles 2

# The kernels of a plan are compiled together, and each only once.
printf 'input x: f32[n]\nwith device("/GPU:0") { y = cumsum(reverse(cumsum(x), [0])) }\n' >model.rnl
prints $'3.0\n4.0' runnel run model.rnl --feed 'x=[1,2]' --fetch y=- --threads 1 --cache-dir off
alone=$(grep compilations counts)
prints $'3.0\n4.0' runnel run model.rnl --feed 'x=[1,2]' --fetch y=- --threads 4 --cache-dir off
prints "$alone" grep compilations counts
