# shellcheck shell=bash
# Set-up that the scripts share: find what is missing, install it, configure and build.
# Source this file. It works from any directory, and writes only to stderr.

root=$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

has_command() { command -v "$1" >/dev/null; }

requires_all() { [[ ${RUNNEL_REQUIRE_ALL:-0} != 0 ]]; }

# links COMPILER LANGUAGE HEADER [FLAG...]: whether a program with that header builds.
links() {
    local compiler=$1 language=$2 header=$3 program status=0
    shift 3
    program=$(mktemp)
    # shellcheck disable=SC2086 # CC may hold several words
    printf '#include <%s>\nint main(void) { return 0; }\n' "$header" |
        $compiler -x "$language" - -o "$program" "$@" 2>/dev/null || status=1
    rm -f "$program"
    return $status
}

# Sets `packages` to Debian's names for a requirement, and succeeds if it is already met.
is_met() {
    local cc=${CC:-cc}
    packages=$1
    case $1 in
    cc) packages="gcc libc6-dev" && links "$cc" c stdio.h ;;
    c++) packages=g++ && links "${CXX:-c++}" c++ cstdio ;;
    cmake) packages="cmake make" && has_command cmake ;;
    ninja) packages=ninja-build && has_command ninja ;;
    cmocka) packages=libcmocka-dev && pkg-config --exists cmocka 2>/dev/null ;;
    dlpack) packages=libdlpack-dev && links "$cc" c dlpack/dlpack.h ;;
    png) packages=libpng-dev && links "$cc" c png.h -lpng ;;
    jpeg) packages=libjpeg-dev && links "$cc" c stdio.h -ljpeg ;;
    dpkg-source) packages=dpkg-dev && has_command dpkg-source ;;
    zlib) packages=zlib1g-dev && links "$cc" c zlib.h -lz ;;
    openblas) packages=libopenblas-dev && links "$cc" c stdio.h -lopenblas ;;
    openblas64)
        packages=libopenblas64-0-pthread && links "$cc" c stdio.h -l:libopenblas64.so.0
        ;;
    fashion-mnist)
        packages=dataset-fashion-mnist && [[ -d /usr/share/datasets/fashion-mnist ]]
        ;;
    onnx-tests) packages=libonnx-testdata && [[ -d /usr/share/libonnx-testdata/data/node ]] ;;
    german-locale) packages=locales-all && [[ $(locale -a) == *de_DE.[uU][tT][fF]* ]] ;;
    libfuzzer)
        packages=libclang-rt-dev && links clang c stdio.h -fsanitize=address,fuzzer-no-link
        ;;
    abigail) packages=abigail-tools && has_command abidiff ;;
    emscripten) has_command emcc ;;
    codemirror) packages=libjs-codemirror && [[ -d /usr/share/javascript/codemirror ]] ;;
    graphviz) has_command dot ;;
    mpi) packages="libopenmpi-dev openmpi-bin" && has_command mpicc && has_command mpirun ;;
    groff) packages=groff-base && has_command groff ;;
    mingw) packages=gcc-mingw-w64-x86-64-win32 && has_command x86_64-w64-mingw32-gcc ;;
    wine) packages="wine wine64" && has_command wine && has_command wineserver ;;
    aarch64-gcc)
        packages="gcc-aarch64-linux-gnu libc6-dev-arm64-cross" && links aarch64-linux-gnu-gcc c stdio.h
        ;;
    qemu) packages=qemu-user && has_command qemu-aarch64 ;;
    python3-dev) [[ -e $(python3 -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h ]] ;;
    python3-venv) python3 -c 'import ensurepip' 2>/dev/null ;;
    *) has_command "$1" ;;
    esac
}

# Prints the packages for those of the requirements that are not met.
missing_packages() {
    local requirement packages missing=
    for requirement; do is_met "$requirement" || missing+=" $packages"; done
    printf '%s' "${missing# }"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) || { say "$output" && return 1; }
}

can_install() {
    has_command apt-get || return
    [[ $(id -u) == 0 ]] || has_command sudo || { say "Only root can install them." && return 1; }
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    if [[ $(id -u) != 0 ]]; then
        # Without a terminal nobody could answer a request for a password.
        if [[ -t 2 ]]; then apt=(sudo "${apt[@]}"); else apt=(sudo -n "${apt[@]}"); fi
    fi
    say "Installing with apt-get, which may take a few minutes."
    # One dead source fails the update, though the others may have all that is needed.
    quietly "${apt[@]}" update || true
    quietly "${apt[@]}" install -y --no-install-recommends "$@"
}

# setup REQUIREMENT... [--optional REQUIREMENT...]
# Says what is missing, then installs it on Debian or Ubuntu. Where it cannot, it names what to
# install, and exits unless all of that is optional. A requirement is one of the names in is_met,
# or a command that has the name of its package. What `configure` needs is always included.
# With RUNNEL_REQUIRE_ALL=1 nothing is optional, so that no test skips for want of a package.
setup() {
    local required=(cc cmake ninja) missing
    while [[ $# -gt 0 && $1 != --optional ]]; do required+=("$1") && shift; done
    [[ $# == 0 ]] || shift
    if requires_all; then required+=("$@") && set --; fi

    missing=$(missing_packages "${required[@]}" "$@")
    [[ $missing ]] || return 0
    say "Missing: $missing"
    # shellcheck disable=SC2086 # lists of words
    if can_install && ! apt_install $missing; then
        # An optional package that this release lacks must not keep out the others.
        missing=$(missing_packages "${required[@]}")
        [[ -z $missing || $# == 0 ]] || apt_install $missing || true
    fi

    missing=$(missing_packages "${required[@]}")
    [[ -z $missing ]] || die "install these (the names are Debian's), then run this again: $missing"
    missing=$(missing_packages "$@")
    [[ -z $missing ]] || say "Going on without these (the names are Debian's): $missing"
}

# from_conda FOLDER ARGUMENT...: packages of conda-forge, unless they are there. Fails if it cannot.
from_conda() {
    local folder=$1
    shift
    [[ ! -e $folder/installed ]] || return 0
    has_command micromamba || return
    say "Installing from conda-forge in $folder: $*"
    rm -rf "$folder"
    quietly micromamba create -y -p "$folder" -c conda-forge "$@" && touch "$folder/installed"
}

# from_debian_source FOLDER PACKAGE...: unpacks and patches each as FOLDER/PACKAGE, unless it is
# there. It uses this machine's mirrors, with lists of its own, so it needs no root.
from_debian_source() (
    local folder=$1 package
    shift
    [[ ! -e $folder/installed ]] || return 0
    has_command apt-get && has_command dpkg-source || return
    say "Fetching Debian's sources in $folder: $*"
    rm -rf "$folder" && mkdir -p "$folder"/apt/{lists/partial,cache,sources} && cd "$folder/apt" || return
    find /etc/apt/sources.list* -maxdepth 1 -type f -exec cp {} sources \;
    sed -i 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' sources/*
    local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$PWD/sources"
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache")
    "${apt[@]}" update &>update.log || true # as in apt_install
    quietly "${apt[@]}" source --download-only "$@" || return
    for package; do quietly dpkg-source -x "$package"_*.dsc "$folder/$package" || return; done
    touch "$folder/installed"
)

# from_pip FOLDER PACKAGE...: a virtual environment with those packages, unless it is there.
from_pip() {
    local folder=$1 wanted="$*" # with the folder, as an environment cannot be moved
    shift
    if grep -sqxF "$wanted" "$folder/installed" && [[ -x $folder/bin/python ]]; then return; fi
    setup python3 python3-venv
    say "Installing with pip in $folder: $*"
    quietly python3 -m venv --clear "$folder" || die "cannot make $folder"
    quietly "$folder/bin/python" -m pip install --no-compile "$@" || die "pip cannot install $*"
    echo "$wanted" >"$folder/installed"
}

# Sets `python` to one that has PyTorch and the exporters: RUNNEL_PYTHON, or else one in .cache.
find_model_python() {
    local folder=$root/.cache/models/venv requirements
    # shellcheck disable=SC2034 # for the caller
    python=${RUNNEL_PYTHON:-$folder/bin/python}
    mapfile -t requirements <"$root/scripts/models/requirements.txt"
    [[ ${RUNNEL_PYTHON:-} ]] || from_pip "$folder" "${requirements[@]}"
}

# run_model_script NAME [ARGUMENT...] builds the Python package, and runs scripts/models/NAME with it.
run_model_script() {
    local package=$root/build-models/package
    find_model_python
    setup python3-dev --optional openblas png jpeg
    say "Building the Python package."
    quietly "$python" -m pip install --no-deps --upgrade --target "$package" \
        --config-settings build-dir="$root/build-models/build" "$root" || die "cannot build it"
    PYTHONPATH=$package exec "$python" -B "$root/scripts/models/$1" "${@:2}"
}

setup_tests() {
    setup c++ git pkg-config cmocka python3 \
        --optional openblas openblas64 zlib png jpeg dlpack fashion-mnist onnx-tests \
        mpi groff
}

# configure NAME [CMAKE_OPTION...]
# Configures build-NAME, and sets `build_dir` to it. `build` is left to the user's own CMake runs.
configure() { configure_in "$root/build-$1" "${@:2}"; }

# configure_sanitized NAME SANITIZERS [CMAKE_OPTION...]
# A report needs only line numbers, which take less time to compile and link than full debugging
# information.
configure_sanitized() {
    configure "$1" "-DRUNNEL_SANITIZE=$2" -DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-O1 -g1" \
        -DRUNNEL_TESTS=ON "${@:3}"
}

configure_in() {
    build_dir=$1
    shift
    local cache=$build_dir/CMakeCache.txt
    # CMake refuses a cache that was moved or copied along with the checkout.
    if [[ -f $cache ]] && ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$cache"; then
        rm -rf "$build_dir"
    fi
    quietly cmake -S "$root" -B "$build_dir" -G Ninja "$@" || die "cannot configure $build_dir"
}

# build [TARGET...]: builds those targets, or all, in the folder that was configured last.
build() {
    cmake --build "$build_dir" --parallel "$cores" --target "${@:-all}" >&2 ||
        die "the build in $build_dir failed"
}

# Reads CTest's log, which holds the output of passed tests too.
report_skipped() {
    awk '/^[0-9]+\/[0-9]+ Test: / { test = $3 }
         /^SKIPPED: / { print "  " test ": " substr($0, 10) }' "$1" | sort -u |
        awk 'NR == 1 { print "Skipped:" } 1; END { if (!NR) print "Nothing was skipped." }'
}

# run_tests [CTEST_OPTION...]: in the folder that was configured last, and says what was skipped.
run_tests() {
    local log=$build_dir/Testing/Temporary/LastTest.log status=0
    rm -f "$log"
    (cd "$build_dir" && ctest --parallel "$cores" --output-on-failure --no-tests=error "$@") ||
        status=$?
    echo
    [[ ! -f $log ]] || report_skipped "$log"
    [[ ${RUNNEL_TEST_FULL:-0} != 0 ]] || echo "Slow suites were sampled; --full runs all."
    return $status
}
