#!/usr/bin/env bash
# run --batch, and what changes on a terminal: the progress bar and colour.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

cat >m.rnl <<'END'
input w: i32[k]
input x: i32[n, 2]
input offset: i32[n]
input bias: i32[2]
input scale: i32[]
y = reduce_sum(x + bias, axis=1) * scale + offset + reduce_sum(w)
rows_in_batch = offset * 0 + shape(x)[0]
total = reduce_sum(x)
by_column = reduce_sum(x, axis=0)
flat = reshape(x, [-1])
pairs = x @ transpose(x)
ratio = 10 // offset
END
run=(runnel run m.rnl --feed 'w=[1, 1, 1, 1, 1]' --feed 'bias=[1, 1]' --feed scale=10
    --feed 'x=[[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]')
offset=(--feed 'offset=[1, 2, 3, 0, 5]')

for size in 1 2 5 100; do
    prints $'y: i32[5]\n[ 36  77 118 155 200]' "${run[@]}" "${offset[@]}" --fetch y --batch "$size"
done

# by_column has two rows and so has the batch, which must not fool it.
for result in total by_column flat pairs bias rows_in_batch; do
    fails 1 "cannot join '$result'" "${run[@]}" "${offset[@]}" --fetch x --fetch "$result" --batch 2
done
prints '45' "${run[@]}" --fetch total=- --feed 'offset=[0, 0, 0, 0, 0]' --batch 5
fails 1 "feed 'x' has 5 rows and feed 'offset' has 2" "${run[@]}" --feed 'offset=[1, 2]' --fetch y --batch 2
fails 1 'rows 2 to 3: ' "${run[@]}" "${offset[@]}" --fetch ratio=ratio.npy --batch 2
exits 1 test -e ratio.npy
fails 1 'first size is left open' feed 'i32[]' 1 --batch 2
prints $'1\n2\n3\n4' feed 'i32[2]' '[1, 2, 3, 4]' --batch 2
fails 1 'whole batches' feed 'i32[2]' '[1, 2, 3]' --batch 2
prints '' feed 'i32[n]' '[]' --batch 2

walk=(runnel run feed.rnl --feed 'x=[1,2,3,4]' --batch 1)
exits 0 "${walk[@]}" && lacks "$out$err" $'\e' && lacks "$err" $'\r'
if ! script -qec true /dev/null >/dev/null 2>&1 </dev/null; then
    echo "SKIPPED: output on a terminal, because util-linux's script cannot make one here"
    exit
fi
on_terminal() { SHELL=$BASH script -qec "${*@Q}" /dev/null </dev/null; }
export TERM=xterm
mentions '[#######                       ]  25%  1/4 rows' on_terminal "${walk[@]}"
has "$out" $'\r\e[K\e[1mx\e[0m: i32[4]'
NO_COLOR=1 mentions $'\r\e[Kx: i32[4]' on_terminal "${walk[@]}"
TERM=dumb exits 0 on_terminal "${walk[@]}" && lacks "$out" $'\e'
exits 0 on_terminal "${walk[@]}" --log warning && lacks "$out" '1/4 rows'
exits 1 on_terminal "${run[@]}" "${offset[@]}" --fetch ratio --batch 2
has "$out" $'\r\e[Krunnel \e[1;31merror'
