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
