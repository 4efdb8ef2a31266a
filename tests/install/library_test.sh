#!/usr/bin/env bash
# A Release library is small, has a soname and versions, and can be unwound by a host's debugger.
# Usage: library_test.sh LIBRARY MAJOR_VERSION
library=$1 major=$2
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$(dirname "$library")"

exits 0 strip -o stripped.so "$library"
bytes=$(wc -c <stripped.so)
echo "The stripped library has $bytes bytes."
exits 0 test "$bytes" -le $((2304 * 1024)) # 2.25 MiB

mentions "soname: [librunnel.so.$major]" readelf --dynamic stripped.so
mentions .eh_frame_hdr readelf --sections stripped.so
mentions 'rn_session_run@@rn_' nm --dynamic --defined-only stripped.so
exits 1 grep -vE ' (A rn_[0-9.]+|T rn_\w+@@rn_[0-9.]+)$' <<<"$out"
