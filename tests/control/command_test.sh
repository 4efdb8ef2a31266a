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
prints 1 grep -c '"name": "y/twice/multiply"' <<<"$out"

# Placements are logged as the body is planned, so by then the run is under way.
runnel run double.rnl --feed x=0 --log-device-placement >endless.log 2>&1 &
for _ in {1..600}; do
    if grep -q y/twice/multiply endless.log; then break; fi
    sleep 0.1
done
kill -INT $!
exits 130 wait $!
exits 0 grep 'the run was cancelled' endless.log
