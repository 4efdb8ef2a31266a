#!/usr/bin/env bash
# Rehearses scripts/gpu-check, which will seldom meet a real GPU and must then work first time.
# shellcheck source=tests/gpu/check.sh
source "$(dirname "$0")/check.sh" "$1"

bin=$(dirname "$(command -v runnel)")
export PYTHON=false
unset COMPUTE_SANITIZER
gpu_check() { "$root/scripts/gpu-check" --report report.txt --bin "$bin" --ops matmul "$@"; }
reports() { has "$(<report.txt)" "$1"; }

# program PATH SOURCE
program() { printf '#!/usr/bin/env bash\n%s\n' "$2" >"$1" && chmod +x "$1"; }

# ---- On the doubles ----

exits 0 gpu_check
reports 'THIS IS NOT A GPU RUN'
reports 'ok         example classify prints what it does on the CPU'
reports 'ok         training the CNN on a batch of 2 follows the CPU'
reports 'agrees with direct cuBLAS; no verdict on speed'
reports 'ok         replay of a training step on a batch of 2 agrees with gpu_replay=false'
reports 'ok         replay of random draws'
for word in PASSED MISSED ratio; do lacks "$(<report.txt)" $word; done

# Falling back to plain launches gives right answers, and must still fail the check.
CUDA_DOUBLES_FAIL=cuGraphLaunch exits 1 gpu_measure replay "$root/bench/gpu/draws.rnl" 2 0.01

CUDA_DOUBLES_GPUS=0 exits 1 gpu_check
reports 'FAILED: runnel finds no GPU'
fails 2 usage gpu_check --report
fails 2 usage gpu_check --seconds soon

# ---- The verdicts, which only a real GPU gets, on made-up programs and timings ----

bin=$PWD/made-up
mkdir "$bin"
for source in "$root"/examples/*.c "$root"/examples/*/*.c; do
    program "$bin/$(basename "$source" .c)" 'echo same'
done
program "$bin/runnel" 'echo all agree'
# shellcheck disable=SC2016 # for those programs to expand
{
    program "$bin/gpu_measure" 'case $1 in
        describe) echo "card Made-up card"; echo "library cuda $DRIVER, a path"; echo "${LACKING-}" ;;
        replay) printf "runnel 0.01\npeer %s\npeer_name gpu_replay=false\n" "$PLAIN" ;;
        *) printf "runnel 0.01\npeer %s\npeer_name cuBLAS\n" "$CUBLAS" ;;
    esac'
    program python 'if [[ $* == *race.py* ]]; then
        printf "%s\tbert: %s\n" "$RACE" "${*:5}" && exit "${CRASH-0}"
    fi
    printf "peer %s\npeer_name PyTorch\n" "$TORCH"'
    program sanitizer 'echo "========= ${SAYS-}"; exit "$SANITIZER"'
}
export PYTHON=$PWD/python COMPUTE_SANITIZER=$PWD/sanitizer CUBLAS=0.0098 TORCH=0.02 SANITIZER=0
export DRIVER=13.0 PLAIN=0.03 RACE=met

exits 0 gpu_check
reports 'met        matmul 4096 x 4096 in f32: runnel 10.000 ms, cuBLAS 9.800 ms, ratio 0.980'
reports 'met        CNN on a batch of 256'
reports 'PASSED on a GPU, but for the 1 not run'
CUBLAS=0.0096 exits 1 gpu_check && reports 'MISSED     matmul'
PLAIN=0.009 exits 1 gpu_check && reports 'MISSED     replay of the CNN'
DRIVER=11.8 PLAIN=0.009 exits 0 gpu_check && reports 'replay needs 12'
TORCH=0.01 exits 1 gpu_check && reports 'MISSED     CNN'
RACE=MISSED exits 1 gpu_check && reports 'MISSED     bert'
CRASH=1 exits 1 gpu_check && reports 'met        bert' && reports 'FAILED     networks and single ops'
exits 0 gpu_check --part race --cases bert && reports '--cases bert' && lacks "$(<report.txt)" selftest
exits 0 gpu_check --part checks && lacks "$(<report.txt)" bert
SANITIZER=1 SAYS=Hazard exits 1 gpu_check && reports Hazard
SANITIZER=124 exits 0 gpu_check && reports 'out of time'
SANITIZER=124 SAYS='Invalid read' exits 1 gpu_check
LACKING='lacking cudnn is missing' exits 1 gpu_check && reports 'LACKING    cudnn is missing'

# What the time does not reach is a gap, and no failure.
program "$bin/runnel" 'exec sleep 30'
exits 0 gpu_check --seconds 2 && reports 'not run    selftest' && reports 'not run    matmul'
