#!/usr/bin/env bash
# The option `dump` writes the source of each generated kernel, on the doubles and on simulated GPUs.
# shellcheck source=tests/gpu/check.sh
source "$(dirname "$0")/check.sh" "$1"

export RUNNEL_CACHE_DIR=$PWD/kernels CUDA_DOUBLES_COUNTS=counts
cat >model.rnl <<'MODEL'
input x: f32[n, 2]
with device("/GPU:0") {
  h = relu(x @ [[1.0, 2], [3, 4]] + [1.0, -100])
  pooled = max_pool(reshape(h, [1, 1, 2, 1]), ksize=[1, 2], strides=1, padding="VALID")
  y = reduce_sum(pooled + floor(random_uniform([3], seed=1)))
}
MODEL

dumps() { RUNNEL_DUMP=$1 prints 24.0 runnel run model.rnl --feed 'x=[[1,2]]' --fetch y=- "${@:2}"; }
# sources FOLDER: the names and contents of its kernels.
sources() { (cd "$1" && cksum ./*.cu); }

dumps first/deep
for name in gemv pooling reduce Philox; do has "$(sources first/deep)" "./$name-"; done
has "$(cat first/deep/gemv-*.cu)" 'op_MAX(widen(r2), widen(r3))'
# The kernel that checks NVRTC squares its input, and is not the user's.
lacks "$(cat first/deep/*.cu)" 'op_MUL(widen(r0), widen(r0))'

# Kernels from the cache are written too, and a file that has been edited is restored.
dumps cached
has "$(<counts)" $'compilations 1\n'
prints "$(sources first/deep)" sources cached
for file in cached/*.cu; do echo edited >>"$file"; done
dumps cached
prints "$(sources first/deep)" sources cached

dumps simulated --sim-gpus h100
prints "$(sources first/deep)" sources simulated

# A folder in a kernel's place makes only that file fail, whatever else is dumped.
kernel=$(basename "$(echo cached/reduce-*.cu)")
mkdir -p "blocked/$kernel"
for gpus in 0 1; do
    RUNNEL_DUMP=blocked fails 1 "$kernel" runnel run model.rnl --feed 'x=[[1,2]]' --fetch y=- \
        --sim-gpus $gpus
    has "$err" "for the option 'dump'"
done

# Each file compiles by itself.
if nvcc=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v nvcc); then
    for file in simulated/*.cu; do exits 0 "$nvcc" --ptx -o compiled.ptx "$file"; done
else
    echo 'Not compiling the files, as there is no nvcc.'
fi
