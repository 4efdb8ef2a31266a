#!/usr/bin/env bash
# Feeds and fetches in every format but text tables, whole and damaged.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

counting=$'0,1,2,3,4,5,6,7,8,9,10,11\n12,13,14,15,16,17,18,19,20,21,22,23'
block='i32[n, 3, 4]'

prints $'1.0,2.5' feed 'f16[n, 2]' '[[1, 2.5]]'
prints '-3' feed 'i8[]' -3
prints $'1\n0' feed 'bool[n]' '[true, false]'
prints '18446744073709551615' feed 'u64[]' 18446744073709551615
fails 1 "feed 'x'" feed 'i32[n]' '[1.5]'
fails 1 "feed 'x'" feed 'u8[n]' '[256]'
fails 1 "feed 'x'" feed 'f32[n, 2]' '[[1, 2], [3]]'
fails 1 'needs brackets: [1,2]' feed 'f32[n]' 1,2
fails 1 'cannot read absent.csv' feed 'f32[n]' absent.csv
fails 1 'cannot read examples' feed 'f32[n]' examples
echo '[[1, 2],
 [3, 4]]' >list.json
prints $'1,2\n3,4' feed 'i32[n, 2]' list.json

# Content, not the name, tells the format.
cp recorded/fortran_big_endian.npy really_npy.csv
prints "$counting" feed "$block" really_npy.csv
prints "$counting" feed "$block" - <recorded/plain.npy
prints "$counting" feed "$block" <(cat recorded/plain.npy)
prints "$counting" feed "$block" recorded/one.safetensors
prints "$counting" feed "$block" recorded/dtypes.safetensors:f16
printf '\x39\0\0\0\0\0\0\0{"w":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}}  \xc0\x3f\x20\xc0' >brain
prints $'1.5\n-2.5' feed 'f32[n]' brain
for file in fortran_v2 big_endian_v3; do prints "$counting" feed "$block" recorded/$file.npy; done
# Read as column-major, the bytes of a transpose are the tensor, here one of several bands of rows.
echo 'x = reshape(range(900), [150, 2, 3]); y = transpose(x)' >bands.rnl
exits 0 runnel run bands.rnl --fetch y=transposed.npy --fetch x=bands.csv
sed "1s/False, 'shape': (3, 2, 150)/True,  'shape': (150, 2, 3)/" transposed.npy >bands.npy
prints "$(<bands.csv)" feed 'i32[150, 2, 3]' bands.npy
fails 1 "':y' picks nothing" feed "$block" recorded/plain.npy:y
fails 1 "no tensor named 'x'" feed "$block" recorded/dtypes.safetensors
fails 1 "no tensor is named 'y'" feed "$block" recorded/one.safetensors:y
fails 1 'element 2 is 2, which bool cannot hold' feed 'bool[n, 3, 4]' recorded/plain.npy
printf '\x08\x02\x10\x02\x4a\x02\x07\x09' >plain.pb
printf '\x0a\x01\x02\x10\x02\x4a\x02\x07\x09' >packed.pb
for file in plain.pb packed.pb; do prints $'7\n9' feed 'i32[n]' $file; done
printf '\x10\x04\x4a\x02\xc0\x3f' >bits.pb
prints 1.5 feed bf16 bits.pb
head -c 7 plain.pb >cut.pb
fails 1 cut.pb feed 'i32[n]' cut.pb
printf 'GIF89a\r\n' >picture
fails 1 'is a GIF picture' feed "$block" picture
printf 'a\0\1\2\3' >junk
fails 1 'unknown format' feed "$block" junk

printf '\0\0\x0b\2\0\0\0\1\0\0\0\2\1\2\xff\xfe' >small.idx
prints '258,-2' feed 'i32[n, 2]' small.idx
printf '\0\0\x0d\0\x3f\xc0\0\0' >scalar.idx
prints '1.5' feed 'f32[]' scalar.idx
fails 1 'element 0 is 1.5, which i32 cannot hold' feed 'i32[]' scalar.idx
fails 1 'too long' feed 'i32[n, 2]' <(cat small.idx small.idx)
fails 1 'cut short' feed 'u8[n, 2]' <(printf '\0\0\x08\2\xff\xff\xff\xff\xff\xff\xff\xff')
fails 1 'above the limit' feed 'u8[n]' <(printf '\0\0\x08\x09')

# every_prefix_fails TYPE FILE [STEP]
every_prefix_fails() {
    local size
    for ((size = $(wc -c <"$2") - 1; size >= 0; size -= ${3:-1})); do
        head -c "$size" "$2" >prefix
        fails 1 'prefix' feed "$1" prefix
    done
}
every_prefix_fails 'i32[n, 2]' small.idx
every_prefix_fails "$block" recorded/fortran_v2.npy "$sample"
every_prefix_fails "$block" recorded/one.safetensors "$sample"

gzip <small.idx >small.gz
fails 1 'zlib1g-dev' runnel_without_libraries run feed.rnl --feed x=small.gz
# as_npz FILE: the same deflated data as the array x of a zip archive. A gzip file has 10 bytes
# before it, and its checksum and size after it.
as_npz() {
    local packed=$(($(wc -c <"$1") - 18))
    number() { printf '%b' "$(printf '\\x%02x' $(($1 & 255)) $(($1 >> 8 & 255)) $(($1 >> 16 & 255)) 0)"; }
    fields() {
        printf '\x14\0\0\0\x08\0\0\0\0\0' && tail -c 8 "$1" | head -c 4
        number $packed && tail -c 4 "$1" && printf '\5\0\0\0'
    }
    printf 'PK\3\4' && fields "$1" && printf x.npy && tail -c +11 "$1" | head -c $packed
    printf 'PK\1\2\x14\0' && fields "$1" && head -c 14 /dev/zero && printf x.npy
    printf 'PK\5\6\0\0\0\0\1\0\1\0' && number 51 && number $((35 + packed)) && printf '\0\0'
}

if reads_gzip; then
    prints '258,-2' feed 'i32[n, 2]' small.gz
    prints "$counting" feed "$block" <(gzip <recorded/plain.npy)
    prints $'1,2\n3,4' feed 'i32[n, 2]' <(gzip <<<1,2 && gzip <<<3,4)
    prints '1,2' feed 'i32[n, 2]' recorded/stored.npz
    prints '3,4' feed 'i32[n, 2]' recorded/stored.npz:other
    prints '5,6' feed 'i32[n, 2]' recorded/deflated.npz
    fails 1 "it holds 'x', 'other'" feed 'i32[n, 2]' recorded/stored.npz:y
    fails 1 'checksum' feed 'i32[n, 2]' <(tr '\200' '\201' <recorded/stored.npz)
    fails 1 'incorrect data check' feed 'i32[n, 2]' <(head -c -8 small.gz && printf 12345678)
    head -c 16M /dev/zero | gzip >zeros.gz
    for _ in {1..192}; do cat zeros.gz; done >3_gigabytes.gz
    fails 1 'more than its limit of' within_2g feed 'u8[n]' 3_gigabytes.gz
    cp recorded/deflated.npz boastful.npz
    entry=$(grep -abo $'PK\1\2' boastful.npz | cut -d: -f1)
    printf '\xf0' | dd of=boastful.npz bs=1 seek=$((entry + 27)) conv=notrunc status=none
    fails 1 'boastful.npz' within_2g feed 'i32[n, 2]' boastful.npz
    # An array of zeros packs a thousandfold.
    printf 'y = pad(constant([7], u8), [[70000000, 0]])\n' >sparse.rnl
    printf 'input x: u8[n]\ny = x[-1]\n' >last.rnl
    exits 0 runnel run sparse.rnl --fetch y=x.npy
    gzip -n x.npy
    prints 7 runnel run last.rnl --feed x=x.npy.gz --fetch y=-
    as_npz x.npy.gz >sparse.npz
    prints 7 runnel run last.rnl --feed x=sparse.npz --fetch y=-
    every_prefix_fails 'i32[n, 2]' small.gz
    every_prefix_fails 'i32[n, 2]' recorded/deflated.npz "$sample"
fi

cat >m.rnl <<'END'
input x: f32[n]
y = x * 2
half = cast(x, bf16)
END
run=(runnel run m.rnl --feed 'x=[1, 0.25]')
prints '' "${run[@]}" --fetch y=y.NPY --fetch half=half.npy --fetch y=y.csv \
    --fetch x=both.safetensors --fetch y=./both.safetensors
prints $'2.0\n0.5' cat y.csv
for file in y.NPY both.safetensors:y; do prints $'2.0\n0.5' feed 'f32[n]' "$file"; done
for file in half.npy both.safetensors; do prints $'1.0\n0.25' feed 'f32[n]' "$file"; done

# CSV holds the shortest digits that give back the same bits.
prints $'0.1\n1e-45\n3.4028235e+38\n-0.0\nnan\n-inf' feed 'f32[n]' - <<<'0.1,1e-45,3.4028235e38,-0,nan,-inf'
for dtype in f16 bf16 f32 f64; do
    echo "input x: ${dtype}[n]
y = cast(random_normal([2000], seed=1, dtype=f64) ** 5 / 100, $dtype)" >random.rnl
    exits 0 runnel run random.rnl --fetch y=first.npy --fetch y=first.csv
    exits 0 runnel run random.rnl --feed x=first.csv --fetch x=second.npy
    exits 0 cmp first.npy second.npy
done

# A bad destination is refused before the feeds are even read.
unread=(runnel run m.rnl --feed x=absent.npy)
mkdir folder.npy
fails 2 'must end in .npy, .csv or .safetensors' "${unread[@]}" --fetch y=y.txt
fails 2 'only a .safetensors file' "${unread[@]}" --fetch x=y.npy --fetch y=./y.npy
fails 2 'twice' "${unread[@]}" --fetch y=y.safetensors --fetch y=y.safetensors
fails 1 'cannot write nowhere/y.csv' "${unread[@]}" --fetch y=nowhere/y.csv
fails 1 'cannot write folder.npy' "${unread[@]}" --fetch y=folder.npy
