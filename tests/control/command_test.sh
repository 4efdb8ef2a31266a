#!/usr/bin/env bash
# Loops from the command line: placing one that never ends, and interrupting it.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"

cat >double.rnl <<'EOF'
input x: f32[]
def small(v) { return v < 100 }
def twice(v) { return v * 2 }
y = while_loop(small, twice, [x])
EOF
mentions 192 runnel run double.rnl --feed x=3
mentions y/twice/multiply runnel bench double.rnl --feed x=3 --runs 3
exits 0 runnel place double.rnl --feed x=0 --json --html page.html --dot graph.dot
prints 1 grep -c '"name": "y/twice/multiply", "op"' <<<"$out"

# Placements are logged as the body is planned, so by then the run is under way.
runnel run double.rnl --feed x=0 --log-device-placement >endless.log 2>&1 &
soon grep -q y/twice/multiply endless.log
kill -INT $!
exits 130 wait $!
exits 0 grep 'the run was cancelled' endless.log

# interrupt TEXT COMMAND...: once it has logged that, Ctrl-C ends it. Its output is left in stop.log.
interrupt() {
    rm -f stop.log
    set -m # or a background job starts with the signal ignored
    "${@:2}" --log-device-placement >stop.log 2>&1 &
    set +m
    soon grep -q "$1" stop.log
    sleep 1
    kill -INT $!
    exits 130 wait $!
}
interrupt y/twice/multiply runnel bench double.rnl --feed x=0
interrupt y/twice/multiply runnel bench double.rnl --feed x=3 --runs 10000000
exits 0 grep 'Time per run, of' stop.log

# The fourth step never ends. The three before it are saved, though no epoch is finished.
cat >stuck.rnl <<'EOF'
input x: f32[n]
var count = 0.0
def small(v) { return v < 100 }
def twice(v) { return v * 2 }
loss = while_loop(small, twice, [reduce_sum(x)])
step = assign_add(count, 1)
EOF
interrupt loss/twice/multiply runnel train stuck.rnl --feed 'x=[1, 1, 1, 0, 1]' --step step \
    --batch 1 --shuffle=false --checkpoint stuck.ck
exits 0 grep 'interrupted after step 3' stop.log
prints 3.0 runnel run stuck.rnl --checkpoint stuck.ck --fetch count=-
