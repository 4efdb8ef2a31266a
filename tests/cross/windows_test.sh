#!/usr/bin/env bash
# What is particular to Windows: the .zip, the DLLs that it needs, names, and the standard streams.
# Usage: windows_test.sh PROGRAMS BUILD CC OBJDUMP
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/../cli/check.sh" "$1"
build=$2 compiler=$3 objdump=$4

imports() { "$objdump" -p "$1" | sed -n 's/^\tDLL Name: //p' | sort | xargs; }

exits 0 unzip -q "$build"/runnel-*-windows-x86_64.zip && mv runnel-*-windows-x86_64 unpacked
prints 'KERNEL32.dll msvcrt.dll' imports unpacked/bin/runnel.exe
prints 'KERNEL32.dll msvcrt.dll' imports unpacked/bin/runnel.dll
if grep -q 'Bogus Huffman table' unpacked/bin/runnel.exe; then
    exits 0 ls unpacked/share/doc/runnel/licences/{zlib/LICENSE,libpng/LICENSE,libjpeg-turbo/README.ijg}
fi
fashion=unpacked/share/runnel/examples/fashion
prints $'9\n2\n1\n6\n5\n8' wine unpacked/bin/runnel.exe run $fashion/model.rnl \
    --feed images=$fashion/pictures.idx --fetch label=-
exits 0 "$compiler" $fashion/../hello.c -Iunpacked/include -Lunpacked/lib -lrunnel -o unpacked/bin/hello
mentions runnel.dll imports unpacked/bin/hello.exe
prints $'5\r\n0\r\n11\r\n0\r' wine unpacked/bin/hello.exe

# Names that no one code page holds, in arguments, in a model and in the output.
mkdir 'modèle 模型'
printf 'input x: u8[n]\r\ny = x + load("вес.npy")\r\n' >'modèle 模型/граф.rnl'
exits 0 feed 'u8[n]' '[1, 1, 1]' --fetch 'x=modèle 模型\вес.npy'
for file in 結果.csv 結果.csv; do # the second replaces the first
    exits 0 runnel run 'modèle 模型\граф.rnl' --feed 'x=[9, 12, 25]' --fetch "y=$file"
    prints $'10\n13\n26' cat $file
done
prints '' find . -name '.runnel-*'
fails 1 "'нет.rnl'" runnel run нет.rnl
fails 1 'No such file' runnel run 'modèle 模型/граф.rnl' --feed 'x=[1, 2, 3]' --fetch 'y=no\such.csv'

# On a console, which Wine makes of a terminal.
exits 1 script --quiet --return --command 'runnel run нет.rnl' /dev/null </dev/null && has "$out" нет.rnl

# In a stream of text, these bytes would be a line's end and the file's.
exits 0 feed 'u8[n]' '[13, 10, 26]' --fetch x=bytes.npy
prints $'13\n10\n26' feed 'u8[n]' - <bytes.npy

# Windows' own converter reads these, and the decoders are linked in.
for encoding in UTF-16LE UTF-16BE UTF-32LE UTF-32BE; do
    printf '\xef\xbb\xbfa,θ𝑥\r\n1,2\r\n' | iconv -f UTF-8 -t $encoding >wide.csv
    prints 2 feed 'u8[n]' wide.csv:θ𝑥
done
for file in colour.jpg palette.png; do
    cp "$root/tests/cli/pictures/${file%.*}".* .
    if feed 'u8[...]' $file 2>&1 | grep -q 'built without'; then
        echo "SKIPPED: $file, because runnel was built without its decoder" && continue
    fi
    prints "$(feed 'u8[?, ?, 4]' "${file%.*}.npy")" feed 'u8[?, ?, 4]' $file
    head -c -20 $file >truncated && fails 1 'cut short' feed 'u8[...]' truncated
done
if reads_gzip; then prints $'13\n10\n26' feed 'u8[n]' - < <(gzip <bytes.npy); fi
