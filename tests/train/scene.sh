# shellcheck shell=bash disable=SC2034 # its variables are for the scripts that source it
# A small network with data for it, and ways of comparing runs. Source it as check.sh is sourced.
# shellcheck source=tests/cli/check.sh
source "$(dirname "${BASH_SOURCE[0]}")/../cli/check.sh" "$1"

# rows FIRST LAST NAME: writes NAME-x.csv and NAME-y.csv.
rows() {
    seq "$1" "$2" | awk -v x="$3-x.csv" -v y="$3-y.csv" '{
        printf "%.4f,%.4f\n", sin($1), cos(3 * $1) >x
        printf "%.4f\n", sin($1) - 2 * cos(3 * $1) >y
    }'
}
rows 1 41 train
rows 101 113 test

cat >plain.rnl <<'EOF'
input x: f32[n, 2]
input y: f32[n]
var w = glorot_uniform([2, 8])
var v = glorot_uniform([8])
guess = reduce_sum(tanh(x @ w) * v, axis=1)
loss = reduce_mean((guess - y) ** 2)
total = reduce_sum((guess - y) ** 2)
close = abs(guess - y) < 0.5
step = sgd(loss, 0.05, momentum=0.5)
EOF
cat >noisy.rnl <<'EOF'
input x: f32[n, 2]
input y: f32[n]
input training: bool[]
var w = glorot_uniform([2, 8])
var v = glorot_uniform([8])
var mean = zeros([8])
var variance = ones([8])
h = moving_batch_norm(x @ w, mean, variance, training=training, momentum=0.5)
guess = reduce_sum(dropout(tanh(h), 0.25, training=training) * v, axis=1)
loss = reduce_mean((guess - y) ** 2)
step = adam(loss, 0.02)
EOF
data=(--feed x=train-x.csv --feed y=train-y.csv --step step)
validation=(--validate x=test-x.csv --validate y=test-y.csv)

same_file() { exits 0 cmp "$1" "$2"; }

# value MODEL CHECKPOINT NAME: prints it as CSV.
value() { runnel run "$1" --checkpoint "$2" --fetch "$3=-" --log off "${@:4}"; }

# near NUMBERS NUMBERS: two lists of one length, that agree to 1e-5.
near() {
    exits 0 awk -v a="${1//$'\n'/,}" -v b="${2//$'\n'/,}" 'BEGIN {
        n = split(a, x, ",")
        if (!n || n != split(b, y, ",")) exit 1
        for (i = 1; i <= n; i++) if (!((x[i] - y[i]) ^ 2 < 1e-10 * (1 + x[i] ^ 2))) exit 1
    }'
}
