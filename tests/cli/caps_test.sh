#!/usr/bin/env bash
# Under a limit on address space a product gives its answer or an error, where OpenBLAS would hang.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

export RUNNEL_DISABLE=cuda RUNNEL_THREADS=2
capped() (ulimit "$1" "$2" && timeout -s KILL 20 "${@:3}")
capped -v 1000000 runnel --version >/dev/null 2>&1 ||
    { echo "SKIPPED: a sanitizer needs more address space" && exit 77; }

printf 'input n: i32\na = ones([n, n], f64)\ny = reduce_max(a @ a)\n' >product.rnl
for limit in -v -d; do
    for kibibytes in 51200 102400 409600; do
        for blas in auto openblas; do
            prints 300.0 capped $limit $kibibytes runnel run product.rnl --feed n=300 --fetch y=- \
                --blas $blas --constant-folding=false
        done
    done
done
exits 0 capped -v 102400 runnel devices && has "$err" 'limit on address space'
