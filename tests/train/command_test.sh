#!/usr/bin/env bash
# runnel train in one process, and run --checkpoint.
# shellcheck source=tests/train/scene.sh
source "$(dirname "$0")/scene.sh" "$1"

# Every row is seen once an epoch, the short batch too, in an order that the seed decides.
cat >order.rnl <<'EOF'
input x: i64[n]
var seen = zeros([7], i64)
var trail = zeros([], i64)
step = assign_add(seen, reduce_sum(one_hot(x, 7, dtype=i64), axis=0))
follow = assign(trail, trail * 10 + x[0])
loss = cast(x, f32)
EOF
order=(runnel train order.rnl --feed 'x=[0, 1, 2, 3, 4, 5, 6]' --step step --step follow)
prints $'epoch 1/2  loss 3\nepoch 2/2  loss 3' "${order[@]}" --batch 3 --epochs 2 --checkpoint seen
prints $'2\n2\n2\n2\n2\n2\n2' value order.rnl seen seen
exits 0 "${order[@]}" --log info && has "$err" 'the variables were not saved'
trail() {
    rm -f trail
    "${order[@]}" --batch 1 --epochs 2 --checkpoint trail "$@" >/dev/null && value order.rnl trail trail
}
prints 1234560123456 trail --shuffle=false
prints 16325044521360 trail # checkpoints of every release rest on this order
exits 0 trail --seed 1 && lacks "$out" 16325044521360

# Feeds that meet are shuffled together, whatever their sizes are called, and a table is not, though
# it is as long.
cat >pairs.rnl <<'EOF'
input x: f32[N]
input labels: f32[batch]
input table: f32[words]
input ids: i32[?]
var wrong = 0.0
loss = reduce_sum(abs(x - labels) + abs(gather(table, ids) - x))
step = assign_add(wrong, loss)
hidden = assign_add(wrong, reduce_sum(x[:cast(wrong, i32)] - labels[:cast(wrong, i32)]))
EOF
pairs=(runnel train pairs.rnl --feed 'x=[0, 1, 2, 3, 4]' --feed 'ids=[0, 1, 2, 3, 4]' --feed 'table=[0, 1, 2, 3, 4]')
for size in 1 2 5; do
    prints 'epoch 1/1  loss 0' "${pairs[@]}" --feed 'labels=[0, 1, 2, 3, 4]' --step step --batch $size
done
cat >places.rnl <<'EOF'
input x: f32[batch]
input labels: f32[M]
var wrong = 0.0
loss = reduce_sum(abs(x - gather(labels, range(shape(x)[0]))))
step = assign_add(wrong, loss)
EOF
prints 'epoch 1/1  loss 0' runnel train places.rnl --feed 'x=[0, 1, 2]' --feed 'labels=[0, 1, 2]' --step step --batch 2
sed -i 's/labels: f32.batch/labels: f32[M/' pairs.rnl
prints 'epoch 1/1  loss 0' runnel train pairs.rnl --feed 'table=[0, 1, 2, 3, 4]' --feed 'ids=[0, 1, 0]' \
    --feed 'x=[0, 1, 0]' --feed 'labels=[0, 1, 0]' --step step --batch 2
printf 'input x: f32[n]\ninput peer: i32[n]\nvar w = 0.0\nstep = sgd(w * gather(x, peer))\n' >peers.rnl
fails 1 'picks rows by their place' runnel train peers.rnl --feed 'x=[0, 1, 2]' --feed 'peer=[0, 0, 0]' --step step --batch 2
fails 1 'give the two sizes one name' "${pairs[@]}" --feed 'labels=[0, 1, 2, 3, 4]' --step hidden --loss wrong --batch 2
fails 1 'subtract(x: f32[5], labels: f32[2])' "${pairs[@]}" --feed 'labels=[0, 1]' --step step --batch 2
sed 's/f32\[N\]/f32[2]/; /^hidden/d; s/ + abs(gather.*/)/' pairs.rnl >fixed.rnl
prints 'epoch 1/1  loss 0' runnel train fixed.rnl --feed 'x=[0, 1, 2, 3]' --feed 'labels=[0, 1, 2, 3]' --step step --batch 2

# Resuming, after an epoch or in the middle of one, leaves no trace in any file.
noisy() {
    runnel train noisy.rnl "${data[@]}" "${validation[@]}" --batch 8 --checkpoint "$1.ck" \
        --metrics "$1.csv" --plot "$1.svg" "${@:2}"
}
mentions 'epoch 4/4  loss ' noisy whole --epochs 4
has "$out" '  validation_loss '
exits 0 noisy parts --epochs 1
exits 0 noisy parts --epochs 4 --max-steps 9 && has "$err" 'stopped after step 9'
fails 1 'stopped at row 24 of 41 shuffled rows' noisy parts --epochs 4 --shuffle=false
fails 1 'within an epoch with --batch 8' noisy parts --epochs 4 --batch 9
fails 1 'trained with the seed 0, not 9' noisy parts --epochs 4 --seed 9
sed '1s/.*/0.5/' train-y.csv >other-y.csv
other=(runnel train noisy.rnl --feed x=train-x.csv --feed y=other-y.csv --step step --batch 8 --epochs 5)
fails 1 'within an epoch on other data' "${other[@]}" --checkpoint parts.ck
cp whole.ck later.ck
exits 0 "${other[@]}" --checkpoint later.ck && has "$err" 'has so far been trained on other data'
printf '2,12,from a run that was killed before it saved\n3,1' >>parts.csv
exits 0 noisy parts --epochs 4 && has "$err" 'resuming from parts.ck after step 9, in epoch 2'
prints '' noisy parts --epochs 3 && has "$err" 'has already reached epoch 4'
for file in ck csv svg; do same_file whole.$file parts.$file; done
prints $'epoch,step\n1,6\n2,12\n3,18\n4,24' cut -d, -f1,2 whole.csv
fails 1 'has other columns' noisy parts --epochs 5 --fetch guess
# shellcheck disable=SC2016 # for awk
exits 0 awk -F, 'NR == 2 { first = $3 } END { exit !($3 < first / 2) }' whole.csv

# Validation is the saved model, out of training, and changes nothing.
near "$(tail -1 whole.csv | cut -d, -f4)" \
    "$(value noisy.rnl whole.ck loss --feed x=test-x.csv --feed y=test-y.csv)"
exits 0 runnel train noisy.rnl "${data[@]}" --batch 8 --epochs 4 --checkpoint alone.ck
for name in w mean; do prints "$(value noisy.rnl whole.ck $name)" value noisy.rnl alone.ck $name; done
printf 'input x: f32[n]\nvar v = 0.0\nloss = assign_add(v, reduce_sum(x))\n' >greedy.rnl
exits 0 runnel train greedy.rnl --feed 'x=[1]' --validate 'x=[50]' --step loss --checkpoint greedy
prints 1.0 value greedy.rnl greedy v

# The columns of two files are matched by name.
printf 'input x: f32[n, 2]\nvar w = 0.0\nloss = x[:, 0] + 10 * x[:, 1]\nstep = assign_add(w, 1)\n' >named.rnl
named() {
    printf '%b' "$1" >first.csv && printf '%b' "$2" >second.csv
    runnel train named.rnl --step step --feed x=first.csv --validate "x=second.csv${3:-}"
}
same='epoch 1/1  loss 31  validation_loss 31'
prints "$same" named 'a,b\n1,3\n' 'B;A\n3;1\n'
prints "$same" named '# a b\n1 3\n' ',b,a\n0,3,1\n'
prints "$same" named 'a,b\n1,3\n' 'note,b,a\nhi,3,1\n' :2..3
prints "$same" named 'a,b\n1,3\n' 'c,d\n3,1\n' :d,c
prints "$same" named 'a,b\n1,3\n' '1,3\n'
fails 1 'second.csv:1: these columns have other names' named 'a,b\n1,3\n' 'b,c\n3,1\n'

# Ctrl-C, wherever it falls.
rows 1 4000 many
many=(runnel train noisy.rnl --feed x=many-x.csv --feed y=many-y.csv --step step --batch 3)
"${many[@]}" --epochs 100000 --checkpoint cut.ck --metrics cut.csv >cut.log 2>&1 &
soon test -e cut.ck
kill -INT $!
exits 130 wait $!
mentions 'saved to cut.ck' grep 'interrupted after step' cut.log
for name in cut uncut; do
    exits 0 "${many[@]}" --epochs $(($(grep -c ^epoch cut.log) + 2)) --checkpoint $name.ck --metrics $name.csv
done
same_file cut.ck uncut.ck
same_file cut.csv uncut.csv

# Neither a NaN nor a full disk costs the last good checkpoint.
cat >doomed.rnl <<'EOF'
var v = 2.5
loss = log(v)
step = assign_sub(v, 1)
poison = assign(v, sqrt(v - 1))
EOF
exits 1 runnel train doomed.rnl --step step --epochs 9 --checkpoint doomed --plot doomed.svg
has "$err" "'loss' is NaN at step 4, in epoch 4"
has "$err" 'The checkpoint still holds step 3'
prints -0.5 value doomed.rnl doomed v
exits 1 runnel train doomed.rnl --step poison --epochs 9 --checkpoint poisoned
has "$err" "the variable 'v' holds NaN or infinity after step 3"
prints 2 runnel run <(echo 'y = cast(load("'"$PWD"'/poisoned", "v") * 5, i32)') --fetch y=-
with_full_disk() (
    ulimit -f 1
    runnel train noisy.rnl "${data[@]}" --batch 8 --epochs 5 --checkpoint parts.ck --log error
)
exits 1 with_full_disk && has "$err" "cannot write 'parts.ck': File too large"
same_file whole.ck parts.ck

# With no value named loss, what the step differentiates is watched, and not some other gradient's.
cat >unnamed.rnl <<'EOF'
var v = 2.5
other = v * v
slope = gradients(other, v)
cost = log(v) + 0 * slope
by_hand = assign_sub(v, 9 * gradients(cost, v))
step = sgd(cost, 9)
later = gradients(other, v)
EOF
for step in step by_hand; do
    exits 1 runnel train unnamed.rnl --step "$step" --epochs 3 --fetch other
    has "$out" 'epoch 1/3  cost 0.916291  other 6.25'
    has "$err" "'cost' is NaN at step 2"
done

# From training to inference, and from weights to training.
grep -v '^step' noisy.rnl >inference.rnl
prints "$(value noisy.rnl whole.ck guess --feed x=test-x.csv)" value inference.rnl whole.ck guess --feed x=test-x.csv
fails 1 "'mean' is missing in the graph" runnel run plain.rnl --checkpoint whole.ck --fetch w
exits 0 runnel run plain.rnl --fetch w=start.safetensors --fetch v=start.safetensors
exits 0 runnel train plain.rnl "${data[@]}" --weights start.safetensors --epochs 0 --checkpoint started
prints "$(value plain.rnl start.safetensors w)" value plain.rnl started w
plain=(runnel train plain.rnl "${data[@]}")
fails 1 'holds plain weights' "${plain[@]}" --checkpoint start.safetensors
fails 2 'would overwrite' "${plain[@]}" --checkpoint start.safetensors --weights start.safetensors
fails 2 'would overwrite' "${plain[@]}" --metrics ./train-y.csv
fails 2 'would overwrite' "${plain[@]}" --validate x=start.safetensors:w --plot start.safetensors
printf 'a = constant([1.5, -2], f16)\nb = constant(0.25, bf16)\n' >halves.rnl
printf 'var a = zeros([2])\nvar b = 0.0\nstep = sgd(b * b, 0.25)\ny = a + b\n' >wide.rnl
exits 0 runnel run halves.rnl --fetch a=halves.safetensors --fetch b=halves.safetensors
prints $'1.75\n-1.75' value wide.rnl halves.safetensors y
exits 0 runnel train wide.rnl --step step --weights halves.safetensors --checkpoint wide.ck
prints $'1.625\n-1.875' value wide.rnl wide.ck y
prints 0.25 runnel run <(echo "y = cast(load('$PWD/halves.safetensors', 'b'), f32)") --fetch y=-
head -c 500 whole.ck >short.ck
fails 1 'short.ck: ' "${plain[@]}" --checkpoint short.ck

# Names stay text.
cp plain.rnl '<a&b>.rnl'
exits 0 runnel train '<a&b>.rnl' "${data[@]}" --fetch close --fetch loss --plot names.svg --metrics names.csv
mentions '>&lt;a&amp;b&gt;.rnl</text>' cat names.svg
prints 'epoch,step,loss,close' head -1 names.csv

fails 2 'needs --step' runnel train plain.rnl
fails 2 '--metrics FILE saves them' "${plain[@]}" --fetch loss=loss.csv
fails 2 '--validate takes NAME=VALUE' "${plain[@]}" --validate test-x.csv
fails 2 'are both' "${plain[@]}" --metrics out --plot ./out
fails 1 "did you mean 'step'" "${plain[@]}" --step stepp
fails 1 'cannot write absent/ck' "${plain[@]}" --checkpoint absent/ck
fails 1 "its own rows of 'y'" "${plain[@]}" --batch 4 --validate x=test-x.csv
fails 1 'both sizes are named' "${plain[@]}" --batch 4 --validate x=test-x.csv --validate y=many-y.csv
fails 1 'has no variables' runnel train <(echo 'y = 1') --step y
exits 0 runnel train plain.rnl --feed x=train-x.csv --feed y=train-y.csv --step total
has "$err" 'an epoch changed no variable'

# By glibc's count, ten times the steps make no more allocations, and more epochs need no more room.
memory() {
    LD_PRELOAD=libmemusage.so "${many[@]}" "${validation[@]}" --threads 2 --log off "$@" 2>&1 |
        sed 's/\x1b\[[0-9;]*m//g'
}
allocations() { memory --max-steps "$1" | awk '/alloc\|/ { printf "%s %s ", $2, $3 }'; }
peak() { memory --epochs "$1" | grep -o 'heap peak: [0-9]*'; }
if grep -q '__[at]san_init' "$(command -v runnel)" || [[ -z $(allocations 0) ]]; then
    echo "SKIPPED: counting a step's allocations, because libmemusage.so cannot be preloaded"
else
    prints "$(allocations 100)" allocations 1000
    lacks "$out" "$(allocations 0)"
    prints "$(peak 2)" peak 8
fi
