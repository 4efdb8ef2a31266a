#!/usr/bin/env bash
# The include check passes what points left and fails all else. Usage: includes_test.sh CHECK...
set -euo pipefail
check=("$@")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

failures=0
while read -r verdict file line; do
    mkdir -p "$(dirname "$file")"
    printf '%s\n' "$line" >"$file"
    got=passes
    if ! output=$("${check[@]}" "$file"); then
        [[ $output == "$file:"* ]] && got=fails || got=crashes
    fi
    if [[ $got != "$verdict" ]]; then
        echo "$file with $line $got: $output"
        failures=$((failures + 1))
    fi
done <<'CASES'
passes base/a.c #include "base/platform/file.h"
passes base/a.c #include <sys/stat.h>
passes devices/cpu/a.c #include "ops/kernel.h"
passes runtime/a.c #include "graph/node.h"
passes cli/a.c #include "runnel.h"
passes runtime/session.c #include "runtime/executor/executor.h"
passes runtime/state/a.c #include "runtime/session.h"
passes runtime/compiler/passes/a.c #include "runtime/compiler/ir.h"
passes runtime/plan.c #include "runtime/plan.h"
passes runtime/plan.h #include "runtime/resources/state.h"
fails runtime/executor/a.c #include "runtime/session.h"
fails runtime/compiler/a.c #include "runtime/executor/run.h"
fails runtime/compiler/a.c #include "runtime/reports/report.h"
fails runtime/plan.h #include "runtime/compiler/ir.h"
fails runtime/program/a.c #include "runtime/plan.h"
fails runtime/resources/a.c #include "runtime/program/program.h"
fails base/a.c #include "ops/op.h"
fails ops/a.h #include "graph/node.h"
fails graph/dsl/a.c #include "devices/device.h"
fails devices/a.c #  include <graph/node.h>
fails graph/a.c #include "runtime/session.h"
fails runtime/a.c #include "tests/support/check.h"
passes cli/a.c #include "base/status.h"
fails cli/a.c #include "tensor/tensor.h"
fails base/a.c #include "tensor/dtype.h"
passes graph/load.c #include "formats/formats.h"
fails graph/a.c #include "formats/formats.h"
fails runtime/a.c #include "formats/formats.h"
fails examples/a.c #include "../base/status.h"
fails bench/a.c #include "bench/../base/status.h"
fails unlisted/a.c #include "runnel.h"
CASES
((failures == 0))
