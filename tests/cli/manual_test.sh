#!/usr/bin/env bash
# The manual page and bash's completion know every command and flag that the help does.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

runnel help --man >runnel.1
# shellcheck disable=SC1090 # it is generated
source <(runnel help --completion)

# offers WORD...: what completes the last of them.
offers() {
    COMP_WORDS=(runnel "$@") COMP_CWORD=$#
    _runnel
    echo "${COMPREPLY[*]}"
}

prints 'devices doctor' offers d
prints train offers help tr
prints --require-gpu offers doctor --req
prints 'auto openblas builtin' offers run --blas ''
prints builtin offers run --blas = b
prints '' offers run model.rnl --feed ''
prints '' offers run --require

page=$(sed 's/\\-/-/g' runnel.1)
for command in $(runnel help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\).*/\1/p'); do
    has "$page" ".SS runnel $command"
    exits 0 offers "$command" --
    for flag in $(runnel help "$command" | grep -oE '^  --[a-z0-9-]+'); do
        has "$out " "$flag " && has "$page" ".B $flag"
    done
done
exits 0 test "$checks" -gt 15

if command -v groff >/dev/null; then
    mentions 'runnel - run tensor graphs' groff -man -ww -Tascii -P-cbou runnel.1 && prints '' printf %s "$err"
else
    echo "SKIPPED: typesetting the manual page, because groff is not installed"
fi
