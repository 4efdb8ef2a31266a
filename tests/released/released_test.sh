#!/usr/bin/env bash
# What users stored with a release still opens and means the same, and its names are still there.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"

# Prints the lines of a released surface that neither stand today nor have only gained parameters,
# or a default for their last.
lost_from() {
    "$root/tests/released/surface.sh" |
        awk 'function note(line) { today[line]; sub(/=[^,]*$/, "", line); today[line] }
             NR == FNR { do note($0); while (sub(/, [^,]*$/, "")); next }
             !($0 in today)' - "$1"
}
printf '%s\n' 'top_k(input, k=1' 'top_k(input, k=2' 'runnel run --gone' >changed.txt
prints $'top_k(input, k=2\nrunnel run --gone' lost_from changed.txt

# Moves to a copy of a release's files, and checks its surface.
release() {
    cp -R "$root/tests/released/$1" "$scratch" && cd "$scratch/$1" || exit
    prints '' lost_from surface.txt
}

rows='x=[[1, 2], [3, 4]]'
image='x=[[[[1, 2, 3, 4], [0, 1, 0, 1], [-1, -2, 3, 1], [2, 2, 0, 0]]]]'

# The third epoch needs the weights, Adam's moments, the shuffle and dropout's random numbers.
resumes_with_loss() {
    mentions "epoch 3/3  loss $1" runnel train training.rnl --step step --batch 2 --epochs 3 \
        --feed 'x=[[1, 2], [3, 4], [0, 1], [2, 0]]' --feed 'y=[[1], [2], [3], [4]]' --seed 3 \
        --checkpoint checkpoint.safetensors
    lacks "$out" 'epoch 2/3'
}

release 0.1.0
prints "$(<language.txt)" runnel run language.rnl --feed "$rows" --feed 'odd name=5' --feed k=2
# The converted models must give what ONNX Runtime gave for their originals.
mentions '[[0.91390' runnel run converted.rnl --feed "$image"
resumes_with_loss 5.665

release 0.2.0
prints "$(<language.txt)" runnel run language.rnl --feed "$rows"
prints $'1.0,0.0\n3.0,2.0' runnel run language.rnl --feed "$rows" --fetch h=- \
    --define depth=1 --define mode=plus
mentions '[[-6.3919' runnel run quantized.rnl --feed "$image"
resumes_with_loss 4.064
mentions 'simulated Card of release 0.2.0' runnel devices --sim-gpus small.card --disable none
has "$out" '12 GiB'
