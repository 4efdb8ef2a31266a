#!/usr/bin/env bash
# `runnel selftest` on each set of CPU kernels, and docs/ops.md against the table of ops.
set -euo pipefail
runnel=$1
root=$(dirname "${BASH_SOURCE[0]}")/../..
export RUNNEL_DISABLE=cuda RUNNEL_LOG=error

# expect STATUS TEXT ARGUMENT...
expect() {
    local wanted=$1 text=$2 status=0 output
    shift 2
    output=$("$runnel" "$@" 2>&1) || status=$?
    [[ $status == "$wanted" && $output == *"$text"* ]] && return
    echo "runnel $*: wanted status $wanted and '$text', got status $status and:"
    grep -v '^ok ' <<<"$output"
    exit 1
}

for kernels in avx512 avx2 plain reference; do
    if [[ $kernels == avx* ]] && ! "$runnel" devices --cpu-kernels $kernels &>/dev/null; then
        echo "SKIPPED: this processor cannot run the $kernels kernels"
        continue
    fi
    expect 0 "ops agree" selftest --all-dtypes --cpu-kernels $kernels
done

expect 0 "2 of 2 ops agree" selftest add,top_k --device cpu:0
RUNNEL_DISABLE='' expect 0 "skipped non_max_suppression" selftest non_max_suppression --sim-gpus 1 --device gpu:0
RUNNEL_DISABLE='' expect 0 "ops agree" selftest --sim-gpus 1 --device GPU:0
expect 1 "did you mean 'matmul'" selftest matmull
expect 1 "GPU:0" selftest --device GPU:0
expect 2 "cuda:0" selftest --device cuda:0
expect 1 "FAILED  matmul" selftest matmul --memory-limit 64

if ! "$runnel" ops --markdown | diff "$root/docs/ops.md" -; then
    echo "docs/ops.md is out of date: runnel ops --markdown > docs/ops.md"
    exit 1
fi
