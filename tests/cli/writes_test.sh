#!/usr/bin/env bash
# A write that fails is an error that says why, and costs no file that was there.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

cat >m.rnl <<'END'
var w = ones([4])
loss = reduce_mean(w * w)
step = sgd(loss, 0.5)
y = range(100000)
output loss
END
within_1k() (ulimit -f 1 && "$@")
# A command, and a name for the file that goes in the place of its "@".
writers=(
    'run m.rnl --fetch y=@ y.csv'
    'run m.rnl --fetch y=@ y.npy'
    'run m.rnl --fetch y=@ y.safetensors'
    'run m.rnl --fetch step --fetch loss --fetch y --trace @ trace.json'
    'place m.rnl --fetch step --dot @ graph.dot'
    'place m.rnl --html @ page.html'
    'train m.rnl --step step --epochs 12 --plot @ loss.svg'
)
mkdir kept full
for writer in "${writers[@]}"; do
    read -ra words <<<"${writer% *}"
    file=${writer##* }
    echo old >"kept/$file"
    exits 1 within_1k runnel "${words[@]/@/kept/$file}" --log error && has "$err" 'File too large'
    prints old cat "kept/$file"
    rm "kept/$file"
    prints '' ls -A kept
    [[ -w /dev/full ]] || continue
    ln -s /dev/full "full/$file"
    exits 1 runnel "${words[@]/@/full/$file}" && has "$err" 'No space left'
done

# The table of metrics ends with a whole row.
quietly() { "$@" >/dev/null; }
train=(runnel train m.rnl --step step --epochs 200)
exits 0 "${train[@]}" --metrics whole.csv
fails 1 'cannot write cut.csv: File too large' within_1k quietly "${train[@]}" --metrics cut.csv
prints "$(<cut.csv)" head -n "$(wc -l <cut.csv)" whole.csv

to_full_disk() { "$@" >/dev/full; }
to_closed_pipe() { "$@" | true && return "${PIPESTATUS[0]}"; }
for command in 'run m.rnl' 'run m.rnl --fetch y=-' 'show m.rnl' 'place m.rnl --json' ops devices \
    'bench m.rnl --runs 1' 'train m.rnl --step step' 'selftest relu' 'help --man' --version; do
    read -ra words <<<"$command"
    [[ -w /dev/full ]] || continue
    fails 1 'cannot write to standard output: No space left' to_full_disk runnel "${words[@]}"
done
fails 1 'standard output: Broken pipe' to_closed_pipe runnel run m.rnl --fetch y=-
# Training stops then, and keeps its work.
fails 1 'standard output: Broken pipe' to_closed_pipe \
    runnel train m.rnl --step step --epochs 1000000000 --checkpoint piped.safetensors
exits 0 runnel run m.rnl --checkpoint piped.safetensors

# No output takes the place of an input, or of another output.
fails 2 'which is the model' runnel place m.rnl --dot ./m.rnl
fails 2 'are both' runnel place m.rnl --dot out --html out
fails 2 'the file of --fetch' runnel run m.rnl --fetch y=y.csv --trace y.csv
fails 2 'the file of --feed' runnel run m.rnl --feed w=whole.csv --trace whole.csv
fails 2 'the file of --checkpoint' runnel run m.rnl --checkpoint piped.safetensors --fetch w=piped.safetensors
exits 0 runnel run m.rnl --fetch w=both.safetensors --fetch y=both.safetensors --fetch w=state.npy
fails 2 'reads a part' runnel run m.rnl --feed w=both.safetensors:w --fetch loss=both.safetensors
exits 0 runnel run m.rnl --feed w=state.npy --fetch w=state.npy

# Nor of a file that the model reads, by whatever name.
exits 0 runnel run m.rnl --fetch w=w.safetensors
cp w.safetensors before && ln -s w.safetensors alias.npy && ln -s w.safetensors alias.rnl
sed 's/ones(\[4\])/load("w.safetensors", "w")/' m.rnl >loads.rnl
for writer in "${writers[@]}" 'train m.rnl --step step --checkpoint @ c' 'train m.rnl --step step --metrics @ c'; do
    read -ra words <<<"${writer% *}"
    words[1]=loads.rnl
    fails 2 'which the model reads' runnel "${words[@]/@/kept/../alias.npy}"
done
fails 1 'a file that the model reads' runnel convert loads.rnl alias.rnl
exits 0 cmp w.safetensors before

# Source from a pipe has the current folder for its own.
from_kept() (cd kept && runnel run <(echo "y = load('$1', 'w')"))
cp before kept
exits 0 from_kept "$PWD/kept/before"
fails 1 "not a file in the model's folder" from_kept "$PWD/before"

# What a kill left is cleared, even by a run that has nothing more to write.
exits 0 runnel train m.rnl --step step --checkpoint full/done.safetensors
echo half >full/.runnel-5eed.tmp
exits 0 runnel train m.rnl --step step --checkpoint full/done.safetensors
exits 1 test -e full/.runnel-5eed.tmp

# A link stays a link.
echo old >kept/w.csv
ln -s kept/w.csv link.csv
exits 0 runnel run m.rnl --fetch loss=link.csv
prints 1.0 cat kept/w.csv
