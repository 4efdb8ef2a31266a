#!/usr/bin/env bash
# Prints a line for each op and each command of the `runnel` on PATH. A later release may only make a
# line longer: an op gains parameters at its end.
set -euo pipefail
runnel ops | sed -nE 's/^  ([a-z_0-9]+\(.*)\)( -> .*)?$/\1/p'
runnel help --completion | sed -nE 's/^ *([a-z]+)\) command=.* flags="([^"$]*).*/\1 \2/p' |
    awk '{ for (i = 2; i <= NF; i++) print "runnel", $1, $i }'
runnel help --completion | sed -nE "s/^ *local options='(.*)'/\1/p" | tr ' ' '\n'
