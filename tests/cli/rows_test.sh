#!/usr/bin/env bash
# The row analysis, through run --batch: a value is either that of the whole run, or is refused.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

cat >head.rnl <<'END'
input r: f32[n, 24]
input ids: i32[rows]
input steps: f32[3, n, 2]
input training: bool[]
x = reshape(r, [-1, 4, 6])
image = reshape(r, [shape(r)[0], 2, 3, 4])
n = shape(x)[0]
w = reshape(sin(range(36.0)), [6, 6])
var mean = zeros([6])
var variance = ones([6])
var calls = 0.0
def more(t, h, seen) {
  return t < 4
}
def over_time(t, h, seen) {
  next = tanh(x[:, t] + h @ w)
  return t + 1, next, tensor_list_set_item(seen, t, next)
}
def late_mix(t, h, seen) {
  return t + 1, h + x[t:][:1, 0], seen
}
def positive(t, h, seen) {
  return (reduce_sum(h) < 100) & (t < 4)
}
def kept() {
  return x
}
def turned() {
  return reverse(x, 0)
}
END
awk 'BEGIN { for (i = 1; i <= 120; i++) printf "%.3f%s", sin(i * i), i % 24 ? "," : "\n" }' >r.csv
steps='[[1, 2], [3, 4], [5, 6], [7, 8], [9, 0]]'
feeds=(--feed r=r.csv --feed 'ids=[3, 0, 1, 3, 2]' --feed "steps=[$steps, $steps, $steps]"
    --feed training=false --seed 1 --log error)

cp head.rnl apart.rnl
fetches=()
while read -r expression; do
    echo "y${#fetches[@]} = round(cast($expression, f32) * 100)" >>apart.rnl
    fetches+=(--fetch "y${#fetches[@]}")
done <<'END'
softmax(x @ w) + reduce_mean(x, axis=[1, 2], keepdims=true)
transpose(x, [1, 0, 2])
reshape(reshape(x, [n * 4, 6]) @ w, [n, -1])
reshape(softmax(reshape(transpose(x, [1, 0, 2]), [-1, 6])), [4, n, 6])
einsum("bij,bkj->bik", [x, x]) + einsum("bii->b", [x[:, :, :4]])[:, none, none]
attention(image, image, image, causal=true)
layer_norm(x) + rms_norm(x) + l2_normalize(x, axis=2)
max_pool(conv2d(image, ones([2, 2, 4, 3]), padding="SAME"), 2, 1)
resize(image, [3, 5])
depth_to_space(image, 2)
batch_to_space(space_to_batch(image, [2, 3], [[0, 0], [0, 0]]) * 2, [2, 3], [[0, 0], [0, 0]])
concat([tile(ones([1, 1, 6]), [n, 1, 1]), x, zeros([n, 2, 6])], axis=1)
pad(x, [[0, 0], [1, 2], [2, 1]], "REFLECT") + 1
pad(x, [[0, 0], [1, 2], [0, 1]])[:, ::-1, 1::2]
slice(x, [0, 1, 0], [n, 2, 6]) + x[:n, :2]
split(concat([x, x * 2], axis=0), 2)[1]
cumsum(x, axis=1) + roll(x, 1, 2) + cast(shape(x)[1], f32)
top_k(x, 2)[1] + cast(argmax(x, axis=2), i32)[:, :, none]
gather(w, ids) + x[:, 0] + one_hot(ids, 6)
gather(x, ids, batch_dims=1)
gather_nd(x, stack([range(n), ids], axis=1))
gather(reshape(r, [-1]), range(n)[:, none] * 24 + [0, 23])
gather(reshape(r, [-1]), range(n) * 24 + cast(argmax(r, axis=1), i32))
tensor_scatter_nd_update(r, stack([range(n), ids], axis=1), r[:, 0] * 2)
gather_elements(x, cast(abs(x) * 3, i32), axis=1)
sparse_softmax_cross_entropy_with_logits(ids, r)
reverse_sequence(x, ids, 1)
steps + r[:, :2] + fill([3, n, 2], 1.0)
pad(steps, [[1, 0], [0, 0], [0, 0]])
gradients(reduce_sum(tanh(max_pool(conv2d(image, ones([1, 2, 4, 3])), 2, 1))), r)
moving_batch_norm(x, mean, variance, training=training)
dropout(x, 0.5) + dropout(x, 0.5, training=training)
cond(training, turned, kept)
while_loop(more, over_time, [0, zeros([n, 6]), tensor_list()])[1]
tensor_list_stack(while_loop(more, over_time, [0, zeros([n, 6]), tensor_list()])[2], f32)
tensor_list_get_item(tensor_list_from_tensor(steps), 1, f32)
with_dependencies(x, assert(reduce_max(x) < 2))
END
exits 0 runnel run apart.rnl "${feeds[@]}" "${fetches[@]}"
whole=$out
for size in 1 2; do prints "$whole" runnel run apart.rnl "${feeds[@]}" "${fetches[@]}" --batch $size; done

while read -r op expression; do
    { cat head.rnl && echo "y = $expression"; } >mixed.rnl
    fails 1 "the op $op " runnel run mixed.rnl "${feeds[@]}" --fetch y --batch 2
done <<'END'
reduce_mean x - reduce_mean(x)
cumsum cumsum(x)
softmax softmax(x, axis=0)
reverse reverse(x, 0)
roll roll(x, 1, 0)
roll roll(x, n, 1)
strided_slice x - x[0]
strided_slice r[:, :n]
strided_slice concat([x[1:], x[:1]])
reshape transpose(reshape(r, [24, -1]))
add reshape(transpose(r), [-1]) + reshape(r, [-1])
matmul r @ (transpose(r) @ r)
einsum einsum("ai,bi->a", [r, r])
attention attention(r[none], r[none], r[none])[0]
conv2d conv2d(x[none], ones([2, 1, 6, 1]), padding="SAME")[0]
gather gather(x, cast(abs(r[:, 0]), i32))
top_k top_k(r, n, axis=0)[0]
divide x / cast(n, f32)
multiply x * cast(n > 2000, f32)
leaky_relu leaky_relu(x, cast(size(x), f32))
add ids + range(n)
gather gather(reshape(r, [-1]), range(n) * 24 + -1, negative_indices=true)
gather gather(reshape(r, [-1]), range(n) * 12)
cast x[:, 0, 0] + cast(range(n) + 1, f32)
range range(n)
reduce_sum x * reduce_sum(ones_like(x))
reduce_mean_grad gradients(reduce_mean(square(r)), r)
moments moving_batch_norm(x, mean, variance)
random_uniform x + random_uniform([6])
assign_add with_dependencies(x + calls, assign_add(calls, 1))
boolean_mask boolean_mask(x, r[:, 0] > 0)
reverse cond(~training, turned, kept)
cond cond(n > 3, kept, kept)
strided_slice while_loop(more, late_mix, [0, zeros([n, 6]), tensor_list()])[1]
reduce_sum while_loop(positive, over_time, [0, zeros([n, 6]), tensor_list()])[1]
tensor_list_from_tensor x + tensor_list_get_item(tensor_list_from_tensor(x), 0, f32)
add r + ones([5, 1])
END

# A model that is built for one row takes them one by one.
printf 'input x: f32[n]\nz = concat([x[:, none], [[1]]], axis=1)\n' >lone.rnl
prints $'5.0,1.0\n6.0,1.0' runnel run lone.rnl --feed 'x=[5, 6]' --fetch z=- --batch 1

# Feeds that do not fit each other are an error, though they would fit a batch.
printf 'input x, y: f32[?]\nz = x + y\n' >short.rnl
fails 1 'add(x: f32[4], y: f32[2])' runnel run short.rnl --feed 'x=[1, 2, 3, 4]' --feed 'y=[10, 20]' --batch 2
fails 1 "missing feed for input 'y'" runnel run short.rnl --feed 'x=[1, 2, 3, 4]' --batch 2
