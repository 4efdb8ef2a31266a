#!/usr/bin/env bash
# runnel selftest passes on the doubles: for a sample of the ops, or in a full run for all of them.
# shellcheck source=tests/gpu/check.sh
source "$(dirname "$0")/check.sh" "$1"

agrees() { mentions 'ops agree with the reference kernels on GPU:0' runnel selftest --device GPU:0 "$@"; }

library_ops=matmul,conv2d,conv2d_transpose,max_pool,avg_pool,random_uniform,random_normal
if ((sample == 1)); then
    agrees --all-dtypes
else
    # One of each family of kernels.
    agrees $library_ops,floordiv,cast,transpose,concat,reduce_sum,argmax,cumsum,softmax,gather,scatter_nd,top_k,where,gradients,adam
    echo 'SKIPPED: selftest of the other ops and dtypes on the doubles; RUNNEL_TEST_FULL=1 runs it'
fi
echo "${out##*$'\n'}"

for release in 11.2 12; do
    RUNNEL_LIBRARY_PATH=$libraries/../$release CUDA_DOUBLES_CAPABILITY=75 agrees $library_ops
done

# It can fail, and never falls back to the CPU.
CUDA_DOUBLES_FAIL=cudnnConvolutionBackwardData \
    exits 1 runnel selftest --device GPU:0 matmul,conv2d_transpose
has "$out" 'ok      matmul' && has "$out" 'FAILED  conv2d_transpose'
CUDA_DOUBLES_GPUS=0 exits 1 runnel selftest --device GPU:0 add
