#!/usr/bin/env bash
# The check of form passes and fails what it should. Usage: form_test.sh CHECK...
set -euo pipefail
check=("$@")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
printf 'typedef struct rn_taken { int a; } rn_taken;\n#define SOME(x) .b = x, .c = 0\n' >first.h

failures=0
while read -r verdict line; do
    printf '#include "first.h"\n%s\n' "$line" >second.c
    got=passes
    if ! output=$("${check[@]}" first.h second.c); then
        [[ $output == second.c:2:* ]] && got=fails || got=crashes
    fi
    if [[ $got != "$verdict" ]]; then
        echo "$line $got: $output"
        failures=$((failures + 1))
    fi
done <<'CASES'
passes point p = {1, 2};
passes point p = {.a = 1, .b = {2, 3}};
passes point p = {.a = f(1, 2), SOME(3)};
passes point p = {0.5, .5};
passes const char *texts[] = {"{1, .a = 2}", "b"}; /* {1, .a = 2} */
passes typedef struct rn_taken rn_taken;
fails point p = {1, .b = 2};
fails point p = {.a = 1, 2};
fails point p = {.a = {1, .b = 2}};
fails point p = {1, SOME(2)};
fails struct rn_taken { float b; };
fails typedef void rn_taken(int a);
fails int rn_taken(void) { return 0; }
CASES
((failures == 0))
