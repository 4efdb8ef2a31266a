#!/usr/bin/env bash
# Every op, the Fashion model and a training run, on another platform.
# Usage: programs_test.sh PROGRAMS PICTURES KERNEL [CONDA_PREFIX], where KERNEL must multiply matrices.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"
count=$2 kernel=$3 conda=${4:-} data=/usr/share/datasets/fashion-mnist
((sample > 1)) || count=10000

unset CONDA_PREFIX
if [[ $conda ]]; then
    [[ -e $conda/Library/bin/openblas.dll ]] || { echo "SKIPPED: there is no openblas.dll" && exit 77; }
    export CONDA_PREFIX=Z:${conda//\//\\} RUNNEL_BLAS=openblas
    exits 0 runnel devices && has "$err" 'Successfully opened dynamic library openblas.dll'
else
    exits 0 runnel devices && lacks "$err" 'Successfully opened'
fi
export RUNNEL_THREADS=3

prints $'5\n0\n11\n0' eval 'hello | tr -d "\r"'
mentions '6 of 6 correct' classify
mentions 'ops agree' runnel selftest --all-dtypes
mentions "$kernel" runnel place examples/fashion/model.rnl --json

if [[ ! -d $data ]]; then
    echo "SKIPPED: the test pictures and training, because dataset-fashion-mnist is not installed"
    exit
fi

# first_rows NAME HEADER_BYTES ROW_BYTES COUNT: of a file of the test set, as the IDX file NAME.
first_rows() {
    gzip -dc $data/t10k-"$1"-*.gz >whole
    head -c 6 whole >"$1"
    printf '%b' "$(printf '\\x%02x' $(($4 >> 8)) $(($4 & 255)))" >>"$1"
    head -c $(($2 + $3 * $4)) whole | tail -c +9 >>"$1"
}

first_rows images 16 784 "$count" && first_rows labels 8 1 "$count"
exits 0 runnel run examples/fashion/model.rnl --feed images=images --batch 50 --fetch logits=out.npy
mentions ' correct' compare_logits out.npy labels && echo "Of $count: $out; $err"
((count < 10000)) || has "$out" 9043

# The second run resumes from the first one's checkpoint.
rows=$((count < 1000 ? 20 : 1000))
first_rows images 16 784 $rows && first_rows labels 8 1 $rows
for epochs in 2 4; do
    exits 0 runnel train examples/fashion/train.rnl --feed images=images --feed labels=labels \
        --step step --batch 10 --seed 1 --epochs $epochs --checkpoint state --metrics metrics.csv
done
lacks "$out" 'epoch 2/4'
# shellcheck disable=SC2016 # for awk
exits 0 awk -F, 'NR == 2 { first = $3 } END { print; exit !(NR == 5 && $3 < 0.8 * first) }' metrics.csv
