#!/usr/bin/env bash
# What users stored with a release still opens and means the same, and its names are still there.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"
cp "$root"/tests/released/0.1.0/* .

prints "$(<language.txt)" \
    runnel run language.rnl --feed 'x=[[1, 2], [3, 4]]' --feed 'odd name=5' --feed k=2

# ONNX Runtime gives this for the model that was converted.
mentions '[[0.91390' runnel run converted.rnl \
    --feed 'x=[[[[1, 2, 3, 4], [0, 1, 0, 1], [-1, -2, 3, 1], [2, 2, 0, 0]]]]'

# The third epoch needs the weights, Adam's moments, the shuffle and dropout's random numbers.
mentions 'epoch 3/3  loss 5.665' runnel train training.rnl --step step --batch 2 --epochs 3 \
    --feed 'x=[[1, 2], [3, 4], [0, 1], [2, 0]]' --feed 'y=[[1], [2], [3], [4]]' --seed 3 \
    --checkpoint checkpoint.safetensors
lacks "$out" 'epoch 2/3'

# Prints the lines of a released surface that neither stand today nor have only gained parameters,
# or a default for their last.
lost_from() {
    "$root/tests/released/surface.sh" |
        awk 'function note(line) { today[line]; sub(/=[^,]*$/, "", line); today[line] }
             NR == FNR { do note($0); while (sub(/, [^,]*$/, "")); next }
             !($0 in today)' - "$1"
}
prints '' lost_from surface.txt
printf '%s\n' 'top_k(input, k=1' 'top_k(input, k=2' 'runnel run --gone' >changed.txt
prints $'top_k(input, k=2\nrunnel run --gone' lost_from changed.txt
