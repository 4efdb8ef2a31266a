#!/usr/bin/env bash
# A small ONNX network on a picture: through the example, the command line, and fine-tuning.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"
if [[ ! -x $1/classify_photo ]]; then
    echo "SKIPPED: classify_photo needs libjpeg-turbo (Debian: libjpeg-dev)"
    exit 77
fi
small_classifier >model.onnx
cp "$root/tests/cli/pictures/blocks.jpg" .
printf '%s\n' red green blue none not-blue not-red >labels.txt

# The mean of the middle square is 35, which standardised is -1.5185, -1.4230 and -1.1944.
prints ' 33.7%    0 red
 30.6%    1 green
 24.4%    2 blue
  7.4%    3 none
  2.2%    4 not-blue' classify_photo model.onnx blocks.jpg labels.txt
mentions ' 33.7%    0' classify_photo model.onnx blocks.jpg
fails 1 usage classify_photo model.onnx
fails 1 absent.jpg classify_photo model.onnx absent.jpg
fails 1 'Not a JPEG' classify_photo model.onnx labels.txt
fails 1 absent.onnx classify_photo absent.onnx blocks.jpg
fails 1 absent.txt classify_photo model.onnx blocks.jpg absent.txt

photo=(--feed input.1=blocks.jpg --crop --pixels imagenet)
mentions 1.518 runnel run model.onnx "${photo[@]}" --fetch y=-

exits 0 runnel convert model.onnx tune.rnl --trainable
prints 'conv.weight bn.weight bn.bias fc.weight' xargs <<<"$(grep ^var tune.rnl | cut -d'`' -f2)"
cat >>tune.rnl <<END
loss = reduce_mean(sparse_softmax_cross_entropy_with_logits([5], y))
step = adam(loss, learning_rate=0.05)
is_high, is_low = loss > 4, loss < 0.5
END
prints 1 runnel run tune.rnl "${photo[@]}" --fetch is_high=-
exits 0 runnel train tune.rnl "${photo[@]}" --step step --epochs 80 --checkpoint tuned.ckpt
prints 1 runnel run tune.rnl "${photo[@]}" --fetch is_low=- --weights tuned.ckpt
