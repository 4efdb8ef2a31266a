#!/usr/bin/env bash
# Every example runs, and prints what it should.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"

prints $'5\n0\n11\n0' hello

# softmax([1, 2, 3])
mentions 'chances: 0.0900 0.2447 0.6652' build_graph
has "$out" 'scores   matmul    /device:CPU:0'

# Each token is the sum of those before it, which only the cache can tell.
cat >sums.rnl <<'END'
const file = ""
input tokens: i32[n]; input start: i32[]
var cache = zeros([8], i32)
places = (start + range(shape(tokens)[0]))[:, none]
next = reduce_sum(assign(cache, tensor_scatter_nd_update(cache, places, tokens)), 0, true)
END
prints $'5\n10\n20' generate sums.rnl unused 3 2 3
exits 1 generate sums.rnl unused 9 2 3 && has "$out" $'160\n320' && has "$err" 'out of range'
fails 2 'usage' generate sums.rnl

mentions '6 of 6 correct' classify
has "$out" 'ankle boot (labelled ankle boot)'
has "$out" '%%%'
cd examples/fashion || exit
prints $'9\n2\n1\n6\n5\n8' runnel run model.rnl --feed images=pictures.idx --fetch label=-
fails 1 'usage' classify model.rnl
fails 1 'absent.rnl' classify absent.rnl pictures.idx labels.idx
fails 1 'absent.idx' classify model.rnl absent.idx labels.idx
fails 1 'not an IDX file of 28x28 pictures' classify model.rnl labels.idx labels.idx
fails 1 'cut short' classify model.rnl <(head -c 1000 pictures.idx) labels.idx
