#!/usr/bin/env bash
# The client prints on the drop-in what it printed on libtensorflow, whose names the drop-in has.
# Usage: client_test.sh CLIENT LIBRARY
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

RUNNEL_DISABLE=cuda "$1" | diff client.txt -

readelf --dynamic "$2" | grep -F 'soname: [libtensorflow.so.2]'
exported=$(nm --dynamic --defined-only --with-symbol-versions "$2" | awk '$2 == "T" { print $3 }' | sort)
declared=$(cc -E -P ../../bindings/tensorflow/c_api.h | grep -oE '\bTFE?_[A-Z]\w+ ?\(' | tr -d ' (' |
    sed 's/$/@@VERS_1.0/' | sort)
diff <(echo "$declared") <(echo "$exported")
