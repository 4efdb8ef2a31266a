#!/usr/bin/env bash
# A SavedModel in each command that takes a model.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

cp -r "$root/tests/graphdef/saved/classic_references/model" choices
cp "$root/tests/fuzz/inputs/pbtxt/saved_model.pbtxt" choices
cp -r "$root/tests/graphdef/saved/sharded/model" sharded
counting=(choices --tags 'gpu,serve' --signature counting)

fails 1 'choose among: serve,gpu train' runnel show choices
mentions 'swapped   input   a       f32[...]' runnel show choices --tags serve,gpu
has "$out" 'None is the default'
mentions $'Inputs\n  by  f32[...]\n\nOutputs\n  total  f32[]\n\nVariables\n  count  f32[]' \
    runnel show "${counting[@]}"
fails 1 'choose among: counting, inner, swapped' runnel run choices --tags serve,gpu
prints 7.0 runnel run "${counting[@]}" --feed by=2 --fetch total=-
prints 9.0 runnel run choices --tags serve,gpu --signature swapped --feed a=1 --feed b=10 --fetch a=-
mentions assign_add runnel place "${counting[@]}" --feed by=2
exits 0 runnel convert "${counting[@]}" counting.rnl
prints 7.0 runnel run counting.rnl --feed by=2 --fetch total=-
exits 0 runnel convert choices swapped.rnl --tags serve,gpu --signature swapped --fetch a
prints 9.0 runnel run swapped.rnl --feed a=1 --feed b=10 --fetch a=-
fails 1 'not a SavedModel' runnel run counting.rnl --signature counting

# No output replaces a part of it, even one that is not read.
for part in saved_model.pb fingerprint.pb variables/variables.index; do
    fails 2 'would overwrite' runnel run sharded --feed 'x=[1]' --trace "sharded/$part"
done

# An asset may not be a link to a file outside the folder.
cp -r "$root/tests/graphdef/saved/classic_references/model" linked
mv linked/assets/ids.txt outside.txt
ln -s ../../outside.txt linked/assets/ids.txt
fails 1 'not a file inside its folder' runnel show linked

# Fine-tuning: one step of this size takes the first variable to zero.
exits 0 runnel convert sharded tune.rnl --trainable
has "$err" '2 variables'
printf 'loss = reduce_sum(square(output_0))\nstep = sgd(loss, 0.5)\n' >>tune.rnl
exits 0 runnel train tune.rnl --feed 'x=[1]' --step step --checkpoint tuned.ckpt
prints 0.0 runnel run tune.rnl --feed 'x=[1]' --checkpoint tuned.ckpt --fetch loss=-
