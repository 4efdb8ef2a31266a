# shellcheck shell=bash
# Assertions on commands. Source this with the folder of the built programs as $1: it puts them on
# PATH and moves to a scratch folder. Every check runs, and the script fails if any did.
set -u
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$(cd "$1" && pwd):$PATH
scratch=$(mktemp -d)
cd "$scratch" || exit 1
ln -s "$root/examples" "$root/tests/files/recorded" .

# The step through long lists of cases.
# shellcheck disable=SC2034 # for the scripts that source this
if [[ ${RUNNEL_TEST_FULL:-0} == 0 ]]; then sample=7; else sample=1; fi
unset NO_COLOR "${!RUNNEL_@}"
export RUNNEL_DISABLE=cuda LC_ALL=C
# A sanitizer's report must not pass for the program's own status 1.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:exitcode=99 UBSAN_OPTIONS=${UBSAN_OPTIONS:-}:exitcode=99
checks=0 failures=0 out='' err=''

finish() {
    local status=$?
    rm -rf "$scratch"
    echo "$checks checks, $failures failed"
    ((failures == 0)) || status=1
    exit "$status"
}
trap finish EXIT

complain() {
    failures=$((failures + 1))
    printf 'FAILED at line %s: %s\n--- stdout\n%s\n--- stderr\n%s\n\n' \
        "${BASH_LINENO[-2]}" "$1" "$out" "$err"
    return 1
}

# exits STATUS COMMAND...: leaves what it printed in $out and $err.
exits() {
    local wanted=$1 status=0
    shift
    checks=$((checks + 1))
    "$@" >"$scratch/.out" 2>"$scratch/.err" || status=$?
    out=$(<"$scratch/.out") err=$(<"$scratch/.err")
    ((status == wanted)) || complain "'$*' exited with $status, not $wanted"
}

# prints TEXT COMMAND...: it succeeds, and that is all of its stdout.
prints() { exits 0 "${@:2}" && { [[ $out == "$1" ]] || complain "'${*:2}' did not print: $1"; }; }

# mentions TEXT COMMAND...: it succeeds, with that in its stdout.
mentions() { exits 0 "${@:2}" && has "$out" "$1"; }

# fails STATUS TEXT COMMAND...: it prints no result, and has that in its stderr.
fails() { exits "$1" "${@:3}" && has "$err" "$2" && { [[ -z $out ]] || complain "stdout was used"; }; }

has() { [[ $1 == *"$2"* ]] || complain "missing: $2"; }
lacks() { [[ $1 != *"$2"* ]] || complain "unwanted: $2"; }

# feed TYPE VALUE [FLAG...]: prints as CSV what an input of that type receives.
feed() {
    printf 'input x: %s\noutput x\n' "$1" >feed.rnl
    runnel run feed.rnl --feed "x=$2" --fetch x=- "${@:3}"
}

# soon COMMAND...: waits until it succeeds.
soon() {
    for _ in {1..3000}; do
        "$@" 2>/dev/null && return
        sleep 0.02
    done
    complain "never happened: $*"
}

# within_2g COMMAND...: with 2 GiB of address space, unless that is too little for a sanitizer.
within_2g() (
    if (ulimit -v 2097152 && runnel version) >/dev/null 2>&1; then ulimit -v 2097152; fi
    "$@"
)

reads_gzip() {
    if echo 1 | gzip | feed 'f32[]' - 2>&1 | grep -q 'built without zlib'; then
        echo "SKIPPED: compressed files, because runnel was built without zlib"
        return 1
    fi
}
