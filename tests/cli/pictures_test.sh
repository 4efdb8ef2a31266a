#!/usr/bin/env bash
# Pictures as feeds: their layout, channels, scale, size and orientation.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"
cp "$root"/tests/cli/pictures/* .

printf 'input x: u8[...]\n' >any.rnl
fails 1 libpng-dev runnel_without_libraries run any.rnl --feed x=colours.png --fetch x
fails 1 libjpeg-dev runnel_without_libraries run any.rnl --feed x=blocks.jpg --fetch x
if { feed 'u8[...]' colours.png; feed 'u8[...]' blocks.jpg; } 2>&1 | grep -q 'built without'; then
    echo "SKIPPED: pictures, because runnel was built without libpng or libjpeg-turbo"
    exit 77
fi

interleaved=255,0,0,0,255,0,0,0,255,51,51,51,102,102,102,255,255,255
planar=255,0,0,51,102,255,0,255,0,51,102,255,0,0,255,51,102,255
grey=76,150,29,51,102,255
for type in 'n, 2, 3, 3' '?, ?, ?, 3' '?, ?, ?, ?' ... 'n, 18'; do
    prints $interleaved feed "u8[$type]" colours.png
done
prints $planar feed 'u8[n, 3, ?, ?]' colours.png
has "$err" 'colours.png (3x2) is fed as RGB in NCHW order, with --pixels 0..255'
prints "${interleaved/,51,/$'\n'51,}" feed 'i32[?, ?, ?]' colours.png
prints $'255,0,0,255,0,255,0,128,0,0,255,0\n51,51,51,51,102,102,102,102,255,255,255,255' \
    feed 'u8[?, ?, 4]' colours.png
for type in 'n, ?, ?, 1' '1, 1, ?, ?' 'n, 6'; do prints $grey feed "u8[$type]" colours.png; done
prints $'76,150,29\n51,102,255' feed 'u8[2, 3]' colours.png
prints 0,0,2,255 feed 'u8[n, 2, 2]' deep.png
prints 0,1,513,65535 feed 'u16[n, 2, 2]' deep.png
prints 0,0,0,0,0,0,2,2,2,255,255,255 feed 'u8[1, 2, 2, 3]' deep.png

prints 0.299,0.587,0.114,0.2,0.4,1.0 feed 'f32[1, 6]' colours.png
mentions ',-0.6,-0.2,1.0' feed 'f32[1, 6]' colours.png --pixels -1..1
mentions '255.0,0.0,0.0,0.0,255.0' feed 'f32[1, 18]' colours.png --pixels 0..255
mentions '2.2489083,-2.0357144,-1.8044444,' feed 'f32[1, 18]' colours.png --pixels imagenet

for file in colour.jpg cmyk.jpg palette.png; do
    prints "$(feed 'u8[?, ?, 4]' "${file%.*}.npy")" feed 'u8[?, ?, 4]' $file
done

# Pillow rounds to 8 bits between its two passes.
near() {
    printf 'input x: i32[%s]\nok = reduce_max(abs(x - cast(load("%s"), i32))) <= 1\n' "$1" "$2" >near.rnl
    runnel run near.rnl --feed x=noise.png --fetch ok=- "${@:3}"
}
prints 1 near '12, 7, 3' stretched.npy
has "$err" '(23x9, stretched to 7x12)'
prints 1 near '4, 4, 3' cropped.npy --crop
prints 0 near '4, 4, 3' cropped.npy

# Each Exif orientation, as Pillow's exif_transpose turns it.
printf 'input x: u8[?, ?]\ny = x[::8, ::8]\n' >corners.rnl
code=0
for rows in '10,20,30 40,50,60' '30,20,10 60,50,40' '60,50,40 30,20,10' '40,50,60 10,20,30' \
    '10,40 20,50 30,60' '40,10 50,20 60,30' '60,30 50,20 40,10' '30,60 20,50 10,40'; do
    code=$((code + 1))
    printf %b "\\x0$code" | dd of=blocks.jpg bs=1 seek=49 conv=notrunc status=none
    prints "${rows// /$'\n'}" runnel run corners.rnl --feed x=blocks.jpg --fetch y=-
done

fails 1 "does not fit 'x', f32[2, 3, 8, 8]" feed 'f32[2, 3, 8, 8]' colours.png
fails 1 'does not fit' feed 'f32[1, 5, 8, 8]' colours.png
fails 1 'does not fit' feed f32 colours.png
for rows in n 1; do fails 1 'a row of just its pixels' feed "f32[$rows, 784]" colours.png; done
fails 1 'cannot decode the picture' feed 'u8[...]' <(head -c 60 colours.png)
empty_data() { head -c 33 colours.png && printf '\0\0\0\0IDAT\x35\xaf\x06\x1e'; }
prints $interleaved feed 'u8[...]' <(empty_data && tail -c +34 colours.png)
fails 1 'cannot decode the picture' feed 'u8[...]' <(empty_data && tail -c 12 colours.png)
fails 1 'cut short' feed 'u8[...]' <(head -c -4 blocks.jpg)
fails 1 'Huffman table' feed 'u8[...]' "$root/tests/fuzz/inputs/picture/too_many_codes.jpg"
without() { head -c "$1" blocks.jpg && tail -c "+$(($2 + 1))" blocks.jpg; }
fails 1 'Quantization table' feed 'u8[...]' <(without 56 125)
fails 1 'Corrupt JPEG data' feed 'u8[...]' <(without 138 161)
fails 1 'Corrupt JPEG data' feed 'u8[...]' <(without 161 183)
fails 1 'missing SOS marker' feed 'u8[...]' <(without 183 201)
prints $'10,20,30\n40,50,60' runnel run corners.rnl --feed x=progressive.jpg --fetch y=-
fails 1 'CRC error' feed 'u8[...]' <(head -c 29 colours.png && printf 'crc!' && tail -c +34 colours.png)
# Padding before a marker is harmless, but pixels that are missing must not be made up.
prints "$(feed 'u8[...]' colour.jpg)" feed 'u8[...]' <(head -c -2 colour.jpg && printf '%040d\xff\xd9' 0)
fails 1 'Corrupt JPEG data' feed 'u8[...]' <(head -c -40 colour.jpg && printf '\xff\xd9')

# A header is not believed: 30000 x 8000 pixels, and six pixels with 1 MiB of data.
fails 1 '30000x8000 is past the limits' within_2g feed 'u8[...]' \
    <(head -c 16 colours.png && printf '\0\0\x75\x30\0\0\x1f\x40\x08\x06\0\0\0\x42\xc3\xe6\xd0' &&
        tail -c +34 colours.png)
head -c 1M /dev/zero | gzip | tail -c +11 | head -c 4094 >deflated
truncate -s 4094 deflated
fails 1 'cannot decode the picture' feed 'u8[...]' <(head -c 33 colours.png &&
    printf '\0\0\x10\0IDAT\x78\x9c' && cat deflated && printf 'crc!' && tail -c 12 colours.png)

fails 1 'u8 cannot hold' feed 'u8[...]' colours.png --pixels -1..1
fails 2 '--pixels is a range' feed 'u8[...]' colours.png --pixels 255
