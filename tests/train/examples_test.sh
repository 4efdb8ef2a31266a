#!/usr/bin/env bash
# The examples that train do learn, and the one with a custom op runs.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"

# last_row CONDITION: of metrics.csv, in awk, where `first` is the first epoch's loss.
last_row() { exits 0 awk -F, "NR == 2 { first = \$3 } END { print; exit !($1) }" metrics.csv; }

prints 'y = 2.000 x -1.000' linear_regression
prints 'samples: 2 -2' cholesky examples/custom_op/model.pbtxt

head -c 4224 "$root/docs/language.md" | od -An -v -tu1 -w33 >text.txt
exits 0 runnel train examples/transformer.rnl --feed text=text.txt --step step --batch 16 \
    --epochs 4 --metrics metrics.csv
# shellcheck disable=SC2016 # for awk
last_row '$3 < 0.75 * first && $3 < 3.5'

head -c 4000 "$root/docs/language.md" | tr -cs '[:lower:]' '\n' | awk 'NF { printf "%-16.16s ", $0 }' |
    od -An -v -tu1 -w17 >words.txt
exits 0 runnel train examples/lstm.rnl --feed words=words.txt --step step --batch 32 --epochs 4 \
    --metrics metrics.csv
# shellcheck disable=SC2016 # for awk
last_row '$3 < 0.75 * first && $3 < 2'

data=/usr/share/datasets/fashion-mnist
if [[ ! -d $data ]]; then
    echo "SKIPPED: training on Fashion-MNIST, because dataset-fashion-mnist is not installed"
    exit 0
fi
for set in train t10k; do
    gzip -dc $data/$set-labels-idx1-ubyte.gz >$set-labels
    [[ $sample != 1 && $set == train ]] || gzip -dc $data/$set-images-idx3-ubyte.gz >$set-images
done
fashion=(runnel train examples/fashion/train.rnl --step step --batch 100 --fetch accuracy)
if ((sample == 1)); then
    exits 0 "${fashion[@]}" --feed images=train-images --feed labels=train-labels --epochs 5 \
        --validate images=t10k-images --validate labels=t10k-labels --metrics metrics.csv
    # shellcheck disable=SC2016
    last_row '$6 >= 0.89'
else
    echo "SKIPPED: five whole epochs of Fashion-MNIST, which RUNNEL_TEST_FULL=1 runs"
    exits 0 "${fashion[@]}" --feed images=t10k-images --feed labels=t10k-labels --max-steps 40 \
        --checkpoint early.safetensors
    exits 0 runnel run examples/fashion/train.rnl --checkpoint early.safetensors \
        --feed images=t10k-images --feed labels=t10k-labels --batch 500 --fetch label=guesses.csv
    od -An -v -tu1 -w1 -j8 t10k-labels >truth
    # shellcheck disable=SC2016
    exits 0 awk '$1 == $2 { right++ } END { print right; exit !(right > 6500) }' <(paste guesses.csv truth)
fi
