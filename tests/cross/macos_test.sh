#!/usr/bin/env bash
# What can be seen of a build for macOS without running it. Usage: macos_test.sh PROGRAMS PROCESSOR
library=$(cd "$1/.." && pwd)/librunnel.dylib processor=$2
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"

word_at() { od -An -tu4 -N4 -j "$2" "$1" | tr -d ' '; }

# The names in a Mach-O file's LC_LOAD_DYLIB commands. Its text also names what it opens at run time.
linked_libraries() {
    local load_dylib=12 at=32 left
    for ((left = $(word_at "$1" 16); left > 0; left--)); do
        (($(word_at "$1" $at) != load_dylib)) ||
            dd if="$1" bs=1 skip=$((at + $(word_at "$1" $((at + 8))))) count=256 status=none |
            tr '\0' '\n' | sed -n 1p
        at=$((at + $(word_at "$1" $((at + 4)))))
    done | sort -u | xargs
}

program=$(command -v runnel)
mentions "Mach-O 64-bit $processor executable" file --brief "$program"
mentions "Mach-O 64-bit $processor dynamically linked shared library" file --brief -L "$library"
prints /usr/lib/libSystem.B.dylib linked_libraries "$program"
mentions @rpath/librunnel.0.dylib linked_libraries "$(command -v hello)"

[[ $processor == arm64 ]] && kernels=NEON || kernels=AVX2
for text in /opt/homebrew/opt/openblas/lib Accelerate.framework $kernels; do
    exits 0 grep -qaF "$text" "$library"
done
