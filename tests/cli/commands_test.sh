#!/usr/bin/env bash
# Flags, help and exit statuses, and the commands other than run.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

cat >m.rnl <<'END'
input x: f32[n, 2]
input scale: f32[]
var w = [[1.0], [2.0]]
with device("/GPU:0") { y = x @ w * scale }
output y
END
run=(runnel run m.rnl --feed 'x=[[1, 2]]' --feed scale=2)
result=$'y: f32[1, 1]\n[[10.]]'

mentions 'runnel 0.' runnel --version
mentions 'run MODEL' runnel --help
has "$out" '--log-device-placement'
for command in run show bench ops devices selftest; do
    mentions "Usage: runnel $command" runnel help "$command"
    prints "$out" runnel "$command" --help
done
mentions 'y: f32[3, 1]' runnel run m.rnl --make-up --dim n=3
prints "$result" "${run[@]}" --make-up
fails 2 'add --make-up' runnel run m.rnl --dim n=3
exits 2 runnel
fails 2 "did you mean 'run'?" runnel rnu m.rnl
fails 2 "did you mean 'bench'?" runnel help bnech
fails 2 "try 'runnel run m.rnl'" runnel m.rnl
fails 2 'needs MODEL' runnel run
fails 2 "unexpected argument 'extra'" runnel show m.rnl extra
fails 2 'put quotes around a literal' runnel run m.rnl --feed 'x=[1,' '2]'
fails 2 "did you mean '--fetch'?" "${run[@]}" --fecth y
fails 2 "did you mean '--fetch'?" "${run[@]}" -fetch y
fails 2 "did you mean '--batch'?" "${run[@]}" --batch-size 2
for file in plain.npy one.safetensors; do fails 1 'holds no graph' runnel run recorded/$file; done
fails 1 'is a folder with no saved_model.pb' runnel run recorded
fails 2 "did you mean '--threads'?" "${run[@]}" --thread=1
fails 2 '--fetch needs a value' "${run[@]}" --fetch
fails 2 '--fetch needs a value' "${run[@]}" --fetch --batch 2
fails 2 'many' "${run[@]}" --threads many
fails 2 'maybe' "${run[@]}" --soft-placement=maybe
fails 2 'maybe' runnel devices --json=maybe
for bad in 0 -1 2.5 '' 99999999999999999999; do
    fails 2 'a whole number of at least 1' "${run[@]}" --batch="$bad"
done
for bad in x x= =1; do fails 2 'NAME=VALUE' runnel run m.rnl --feed "$bad"; done
for bad in '' y= =y.npy; do fails 2 'NAME or NAME=FILE' "${run[@]}" --fetch "$bad"; done

# Every way to write a flag.
prints "$result" "${run[@]}" --threads=1 --soft_placement true
prints "$result" runnel --threads 1 run --soft-placement m.rnl --feed=scale=2 --feed 'x=[[1, 2]]'
cp m.rnl ./-m.rnl
mentions 'Inputs' runnel show -- -m.rnl
fails 1 'GPU:0' "${run[@]}" --soft-placement false

# The log: info unless the environment, or above that a flag, says otherwise.
saving=("${run[@]}" --fetch y=y.npy --log-device-placement)
exits 0 "${saving[@]}" && has "$err" 'wrote y' && has "$err" 'matmul'
RUNNEL_LOG=off exits 0 "${run[@]}" --fetch y=y.npy && lacks "$err" 'runnel'
RUNNEL_LOG=off exits 0 "${saving[@]}" --log info && has "$err" 'wrote y'
RUNNEL_THREADS=many fails 1 'RUNNEL_THREADS' "${run[@]}"

# Bad input.
fails 1 'absent.rnl' runnel run absent.rnl
echo 'y = rleu([1.0])' >typo.rnl
fails 1 'typo.rnl:1:5' runnel show typo.rnl
fails 1 "did you mean 'scale'?" "${run[@]}" --fetch scael
fails 1 "did you mean 'scale'?" runnel run m.rnl --feed scael=1
fails 1 "'scale'" runnel run m.rnl --feed 'x=[[1, 2]]'
fails 1 "'x'" runnel run m.rnl --feed 'x=[1, 2]' --feed scale=1
fails 1 "'x'" runnel run m.rnl --feed 'x=[[1, 2, 3]]' --feed scale=1
fails 1 "'scale'" "${run[@]}" --feed scale=3
echo 'input n: i32[]
y = reduce_sum(cumsum(range(n)))' >big.rnl
fails 1 'memory' runnel run big.rnl --feed n=100000000 --memory-limit 1000000

mentions $'Inputs\n  x      f32[n, 2]\n  scale  f32[]\n\nOutputs\n  y  f32[n, 1]\n' runnel show m.rnl
has "$out" $'Variables\n  w  f32[2, 1]'
has "$out" '/device:GPU:0  matmul(x, w)'

mentions 'top_k(' runnel ops
mentions 'Dtypes: floats' runnel ops softmax
fails 1 "did you mean 'matmul'?" runnel ops MatMul
mentions '| Op | Meaning | Dtypes |' runnel ops --markdown

mentions $'x      f32[1, 2]\n  scale  f32[]' runnel bench m.rnl --runs 3
for part in 'of 3 runs' median 'Time per op' '/device:CPU:0' 'resident'; do has "$out" "$part"; done
mentions 'f32[7, 2]' runnel bench m.rnl --runs 1 --dim n=7
mentions 'f32[5, 2]' runnel bench m.rnl --runs 1 --batch 5
echo 'input a: f32[n]
input b: f32[n]
c = a + b' >pair.rnl
mentions 'b  f32[3]' runnel bench pair.rnl --runs 1 --feed 'a=[1, 2, 3]'
fails 1 "did you mean 'batch'?" runnel bench examples/fashion/model.rnl --dim bacth=2
fails 2 'NAME=N' runnel bench m.rnl --dim n
fails 2 'saves nothing' runnel bench m.rnl --fetch y=y.npy

mentions '/device:CPU:0' runnel devices --disable cuda,openblas
[[ $out =~ openblas\ +disabled ]] || complain 'openblas is not listed as disabled'
mentions $'Devices\n  none' runnel devices --min-compute-capability 8.0
fails 2 'such as 8.6' runnel devices --min-compute-capability ampere
mentions '"name": "/device:CPU:0"' runnel devices --json
if command -v python3 >/dev/null; then
    odd=$PWD/$'a"b\\c\t\xff'
    mkdir "$odd" && echo junk >"$odd/libcuda.so.1"
    RUNNEL_DISABLE='' exits 0 runnel devices --json --library-path "$odd"
    has "$out" 'a\"b\\c\u0009\ufffd'
    exits 0 python3 -m json.tool <<<"$out"
else
    echo 'SKIPPED: parsing the JSON, because there is no python3'
fi
