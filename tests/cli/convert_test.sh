#!/usr/bin/env bash
# runnel convert: its flags, and the files that it writes and spares.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

labels=$'9\n2\n1\n6\n5\n8'
classify() { runnel run "$1" --feed images=examples/fashion/pictures.idx --fetch label=- "${@:2}"; }
files() { (cd "$1" && echo *); }

mkdir new
exits 0 runnel convert examples/fashion/model.rnl new/model.rnl
has "$err" 'wrote new/model.rnl, with 1 input, 2 outputs and 0 variables'
mv new moved
prints "$labels" classify moved/model.rnl

# The same weights share a file, and other weights never replace one.
exits 0 runnel convert examples/fashion/model.rnl moved/model.rnl
prints 'model.rnl model.safetensors' files moved
cp moved/model.rnl moved/copy.rnl
exits 0 runnel convert moved/model.rnl moved/model.rnl --feed pixels --fetch a
prints 'copy.rnl model-2.safetensors model.rnl model.safetensors' files moved
prints "$labels" classify moved/copy.rnl
mentions $'Inputs\n  pixels  f32[batch, 28, 28, 1]\n\nOutputs\n  a ' runnel show moved/model.rnl

# A NaN keeps its sign and its payload.
echo 'w = bitcast(constant([4290773283, 2143289344], u32), f32)' >make.rnl
exits 0 runnel run make.rnl --fetch w=nans.npy
echo 'y = bitcast(load("nans.npy"), u32)' >nans.rnl
exits 0 runnel convert nans.rnl new_nans.rnl
prints $'4290773283\n2143289344' runnel run new_nans.rnl --fetch y=-

# A failure leaves what was there.
mkdir small
echo 'y = 1' >small/model.rnl
limited() (ulimit -f "$1" && "${@:2}")
fails 1 'small/model.safetensors' limited 50 runnel convert examples/fashion/model.rnl small/model.rnl
{
    echo "w = [$(seq -s, 30)]"
    seq -f 'a_long_name_%g = -w' 500
} >long.rnl
fails 1 'small/model.rnl' limited 4 runnel convert long.rnl small/model.rnl
prints model.rnl files small
prints 'y = 1' cat small/model.rnl
fails 2 'must end in .rnl' runnel convert long.rnl moved/model.safetensors
fails 1 'absent/out.rnl' runnel convert long.rnl absent/out.rnl
fails 1 "did you mean 'logits'" runnel convert moved/copy.rnl out.rnl --fetch logit
fails 2 'needs MODEL OUT.rnl' runnel convert long.rnl

# A checkpoint of the original goes on in the converted model, optimiser and random state included.
seq 0 65 | paste -sd, | sed 'p;p' | cut -d, -f1-33 >text.csv
train() { runnel train "$1" --feed text=text.csv --step step --epochs "$2" --checkpoint "$3" --seed 1; }
exits 0 runnel convert examples/transformer.rnl transformer.rnl
exits 0 train examples/transformer.rnl 2 whole.ckpt
exits 0 train examples/transformer.rnl 1 halves.ckpt
exits 0 train transformer.rnl 2 halves.ckpt
bytes() { runnel run examples/transformer.rnl --weights "$1" --fetch bytes=-; }
prints "$(bytes whole.ckpt)" bytes halves.ckpt

# Variables.
printf 'input x: f32[n, 1]\nw = [[2.0]]\ngain = 3.0\ny = x @ w * gain\n' >line.rnl
exits 0 runnel convert line.rnl out.rnl --trainable
mentions $'var w = [[2.0]]\ngain = 3.0' cat out.rnl
exits 0 runnel convert line.rnl out.rnl --variable gain
mentions $'\nw = [[2.0]]\nvar gain = 3.0' cat out.rnl
fails 1 "'y' is made by multiply" runnel convert line.rnl out.rnl --variable y

# An imported CNN learns new labels.
exits 0 runnel convert "$root/bench/fashion_frozen.pb" tune.rnl --trainable
has "$err" '8 variables'
cat >>tune.rnl <<END
loss = reduce_mean(sparse_softmax_cross_entropy_with_logits([0, 1, 2, 3, 4, 5], logits))
step = adam(loss, learning_rate=0.003)
is_high, is_low = loss > 1, loss < 0.1
END
pictures=(--feed images=examples/fashion/pictures.idx)
prints 1 runnel run tune.rnl "${pictures[@]}" --fetch is_high=-
exits 0 runnel train tune.rnl "${pictures[@]}" --step step --epochs 40 --checkpoint tuned.ckpt
prints 1 runnel run tune.rnl "${pictures[@]}" --fetch is_low=- --weights tuned.ckpt

# A large model's slowest ops come first. Here only one takes any time.
{
    echo 'input y0: f32[300, 300]'
    for i in {1..150}; do echo "y$i = y$((i - 1))"; done
    echo 'slow = y150 @ y150'
} >wide.rnl
mentions '122 more, which --all lists' runnel bench wide.rnl --runs 1
has "$(grep -A1 ' share ' <<<"$out")" ' slow '
mentions y150 runnel bench wide.rnl --runs 1 --all

# Names that hold the marks of the flags.
# shellcheck disable=SC2016 # the backquotes are the language's
printf 'input `a=b:c/d`: f32[...]\n`a` = 1.0\n`y=` = `a=b:c/d` + a\n`\\1b[2J` = 1\n' >odd.rnl
prints 3.0 runnel run odd.rnl --feed a=b:c/d=2 --fetch y==-
echo 5 >k=v.csv
prints 7.0 runnel run odd.rnl --feed a=b:c/d=2 --feed a=k=v.csv --fetch y==-
mentions 'y=: f32[]' runnel run odd.rnl --feed a=b:c/d=2 --fetch y=
fails 2 'NAME=VALUE' runnel run odd.rnl --feed a=b:c/d
mentions '\1b[2J' runnel show odd.rnl
for command in run bench place; do mentions '\1b[2J' runnel $command odd.rnl --fetch $'\e[2J'; done
mentions $'Nodes by op\n  constant  2  such as a\n' runnel show odd.rnl --summary
fails 1 'without --shape' runnel bench odd.rnl
mentions 'a=b:c/d  f32[2, 3]' runnel bench odd.rnl --shape a=b:c/d=2,3 --runs 1
fails 2 '--shape takes' runnel place odd.rnl --shape a=b:c/d=2,-3
