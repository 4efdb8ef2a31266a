#!/usr/bin/env bash
# What the scripts do about a missing package, on a machine whose packages are made up.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../../scripts/lib.sh"

# No release has `absent`, and `useless` installs without meeting its requirement.
installed=' cc cmake ninja '
is_met() { packages=$1 && [[ $1 != useless && $installed == *" $1 "* ]]; }
can_install() { true; }
apt_install() { [[ $* != *absent* ]] && installed+="$* "; }

# expect STATUS LAST_LINE REQUIREMENT...
expect() {
    local said status=0
    said=$(setup "${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && ${said##*$'\n'} == *"$2" ]] || die "setup ${*:3} gave $status: $said"
}

export RUNNEL_REQUIRE_ALL=0
expect 0 'Missing: one two' one --optional two
expect 0 "Going on without these (the names are Debian's): absent" one --optional absent
expect 1 'again: absent' absent
expect 1 'again: useless' useless

RUNNEL_REQUIRE_ALL=1
expect 0 'Missing: one two' one --optional two
expect 1 'again: absent' --optional absent
expect 1 'again: useless' --optional useless
