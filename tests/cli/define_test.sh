#!/usr/bin/env bash
# --define, in each command that takes a model.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

cat >m.rnl <<'END'
const depth = 1
const gain = 2
input x: f32[n]
var w = 1.0
for i in range(depth) { x = x * gain }
loss = reduce_sum(x * w)
step = sgd(loss, 1)
output loss
END
more=(--define depth=3 --define gain=10)

prints 2.0 runnel run m.rnl --feed 'x=[1]' --fetch x=- --define depth=0 --define depth=1
prints 2000.0 runnel run m.rnl --feed 'x=[2]' --fetch x=- "${more[@]}"
mentions x.2 runnel show m.rnl "${more[@]}"
mentions x.2 runnel place m.rnl --dim n=2 "${more[@]}"
exits 0 runnel bench m.rnl --dim n=2 --runs 1 --fetch x.2 "${more[@]}"
exits 0 runnel train m.rnl --feed 'x=[1]' --step step --epochs 1 --checkpoint w.ckpt "${more[@]}"
prints -999.0 runnel run m.rnl --checkpoint w.ckpt --fetch w=-
exits 0 runnel convert m.rnl out.rnl --fetch x "${more[@]}"
prints 2000.0 runnel run out.rnl --feed 'x=[2]' --fetch x=-

fails 1 "did you mean 'depth'?" runnel show m.rnl --define dept=2
fails 1 'NAME=VALUE' runnel show m.rnl --define depth
