#!/usr/bin/env bash
# What can be seen of a build for macOS without running it. Usage: macos_test.sh PROGRAMS PROCESSOR
library=$(cd "$1/.." && pwd)/librunnel.dylib processor=$2
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"

linked_libraries() { grep -aoE '(/usr/lib|@rpath)/[[:alnum:].]+\.dylib' "$1" | sort -u | xargs; }

program=$(command -v runnel)
mentions "Mach-O 64-bit $processor executable" file --brief "$program"
mentions "Mach-O 64-bit $processor dynamically linked shared library" file --brief -L "$library"
prints /usr/lib/libSystem.B.dylib linked_libraries "$program"
mentions @rpath/librunnel.0.dylib linked_libraries "$(command -v hello)"

[[ $processor == arm64 ]] && kernels=NEON || kernels=AVX2
for text in /opt/homebrew/opt/openblas/lib Accelerate.framework $kernels; do
    exits 0 grep -qaF "$text" "$library"
done
