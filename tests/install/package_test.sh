#!/usr/bin/env bash
# Makes a package, installs it outside the checkout, and uses all that it holds.
# Usage: package_test.sh DEB|TGZ BUILD, with CC and CFLAGS in the environment.
kind=$1 build=$2
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" /
rm examples

if [[ $kind == DEB ]] && ! grep -q '^set(CPACK_GENERATOR .*DEB' "$build/CPackConfig.cmake"; then
    echo "SKIPPED: the .deb, because this system is not Debian or one of its kind"
    exit 77
fi
exits 0 cpack -G "$kind" -B . --config "$build/CPackConfig.cmake" || exit

if [[ $kind == DEB ]]; then
    mentions 'libc6 (>= 2.' dpkg-deb --field runnel_*.deb Depends && lacks "$out" mpi
    mkdir -p system/var/lib/dpkg && touch system/var/lib/dpkg/status
    exits 0 dpkg --root="$PWD/system" --log=dpkg.log --force-not-root,depends,bad-path -i runnel_*.deb
    prefix=$PWD/system/usr
else
    mkdir unpacked && tar -xzf runnel-*.tar.gz -C unpacked --strip-components=1
    prefix=$PWD/unpacked
fi
PATH=$prefix/bin:$PATH examples=$prefix/share/runnel/examples
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib

prints "$prefix/bin/runnel" command -v runnel
prints $'9\n2\n1\n6\n5\n8' runnel run "$examples/fashion/model.rnl" \
    --feed "images=$examples/fashion/pictures.idx" --fetch label=-

for source in hello fashion/classify; do
    # shellcheck disable=SC2046,SC2086 # lists of flags
    exits 0 "$CC" $CFLAGS "$examples/$source.c" -o "${source#*/}" $(pkg-config --cflags --libs runnel)
done
prints $'5\n0\n11\n0' ./hello
mentions '6 of 6 correct' ./classify "$examples"/fashion/{model.rnl,pictures.idx,labels.idx}

exits 0 cmp "$prefix/share/man/man1/runnel.1" <(runnel help --man)
exits 0 cmp "$prefix/share/bash-completion/completions/runnel" <(runnel help --completion)
