#!/usr/bin/env bash
# Builds and runs a user's program outside the checkout, in one of the ways of getting runnel.
# Usage: install_test.sh WAY SOURCE BUILD VERSION, with CC and CFLAGS in the environment.
set -euo pipefail
way=$1 source=$2 build=$3 version=$4
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -R "$source/tests/install/consumer" .

# expect TEXT COMMAND...
expect() {
    local printed
    printed=$("${@:2}") || { echo "${*:2} failed: $printed" && exit 1; }
    [[ $printed == "$1" ]] || { echo "${*:2} printed '$printed', not '$1'" && exit 1; }
}

# Moving the tree shows that nothing in it names the prefix.
install_and_move() {
    cmake --install "$build" --prefix "$scratch/first"
    mv first prefix
}

build_with_cmake() {
    cmake -S consumer -B consumer/build "$@"
    cmake --build consumer/build --parallel 2
    expect "$version 11" consumer/build/with_shared
    expect "$version 11" consumer/build/with_static
}

build_with_pkg_config() {
    # shellcheck disable=SC2046,SC2086 # lists of flags
    "$CC" $CFLAGS consumer/main.c -o program $(pkg-config "$@" --cflags --libs runnel)
}

test_layout() {
    install_and_move
    ls prefix/include/runnel.h prefix/lib/{librunnel.{so,a},pkgconfig/runnel.pc,cmake/runnel}
    expect "runnel $version" prefix/bin/runnel --version
    if grep -rIF -e "$source" -e "$build" -e "$scratch" prefix; then exit 1; fi
}

# The drop-in must not be found by a program that asks for the real library.
relink_tensorflow_client() {
    if ls -d prefix/lib/libtensorflow* prefix/include/tensorflow 2>/dev/null; then exit 1; fi
    local folder=$source/tests/tensorflow
    # shellcheck disable=SC2046,SC2086 # lists of flags
    "$CC" $CFLAGS -D_GNU_SOURCE "$folder/client.c" -o client $(pkg-config --cflags --libs runnel-tensorflow)
    (cd "$folder" && RUNNEL_DISABLE=cuda "$scratch/client" | diff client.txt -)
}

test_pkg_config() {
    install_and_move
    export PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig
    [[ $(uname) != Linux ]] || relink_tensorflow_client
    expect "$version" pkg-config --modversion runnel
    build_with_pkg_config
    expect "$version 11" env LD_LIBRARY_PATH=prefix/lib ./program
    rm prefix/lib/librunnel.so*
    build_with_pkg_config --static
    expect "$version 11" ./program
}

test_find_package() {
    install_and_move
    build_with_cmake -DCMAKE_PREFIX_PATH="$scratch/prefix" -DVERSION="$version"
}

# The repository holds the working tree as it is now. With no build type, nothing is optimised.
test_fetch_content() {
    if [[ ${RUNNEL_TEST_FULL:-0} == 0 ]]; then
        echo "SKIPPED: building all of runnel a second time, which only the full run does"
        exit 77
    fi
    # shellcheck disable=SC2046 # a list of names; a git hook sets them to the checkout's own
    unset $(git rev-parse --local-env-vars) CMAKE_BUILD_TYPE
    export GIT_CONFIG_GLOBAL=/dev/null CFLAGS=
    local git=(git --git-dir="$scratch/runnel.git" --work-tree="$source")
    git init --quiet --bare runnel.git
    "${git[@]}" symbolic-ref HEAD refs/heads/main
    "${git[@]}" add --all
    "${git[@]}" -c user.name=test -c user.email=test@example.org commit --quiet --message=Test
    build_with_cmake -DURL="file://$scratch/runnel.git"
}

"test_$way"
