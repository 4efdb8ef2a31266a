#!/usr/bin/env bash
# Text tables as people save them: the clean result, or a message with the line and the cause.
# shellcheck source=tests/cli/check.sh
source "$(dirname "$0")/check.sh" "$1"

# table TEXT [TYPE [FLAG...]]: feeds a file with that text, in which printf's escapes work.
table() {
    printf '%b' "$1" >t.csv
    feed "${2:-f64[n, m]}" t.csv "${@:3}"
}

clean=$'1.5,-2.0\n3000.25,4.0'
while IFS= read -r text; do prints "$clean" table "$text"; done <<'END'
1.5,-2\n3000.25,4
a,b\n1.5,-2\n3000.25,4\n
Results for 2024\n\nExported:,2024-01-31\nwidth (cm),2nd\n1.5,-2\n3000.25,4\n
Table 1\n\nfirst second\n1.5 -2\n3000.25 4\n
# 1,2\n1.5,-2 # note\n  # 3,4\n3000.25,4\n
1.5;-2\n3000.25;4\n
sep=;\na;b\n1,5;-2\n3000,25;4\n
1,5;-2\n3.000,25;4\n
1,5;-2\n3 000,25;4\n
1,5\t-2\n3\xc2\xa0000,25\t4\n
1,5 -2\n3000,25 4\n
"1,5",-2\n"3000,25",4\n
1.5,-2\n"3,000.25",4\n
1.5;-2\n3'000.25;4\n
1.5\t-2\n3000.25\t4\n
   1.5 \t -2\n3000.25    4  \n
1.5 , -2\n3000.25, 4\n
| a | b |\n|---|---|\n| 1.5 | -2 |\n| 3000.25 | 4 |\n
"a, ""b""","c\nd"\n"1.5","-2"\n"3000.25", "4"\n
\n\n1.5,-2\n\n3000.25,4\n\n\n
Title,\n,\na,b\n 1.5D+00,-2.0d0\n3.00025D3,4\n# end
#made by hand\n# a,b\n1.5,-2\n3000.25,4 #last\n
a,b,,\n1.5,-2,,\n3000.25,4,,\n
,a,b\n,1.5,-2\n,3000.25,4\n
\xef\xbb\xbf1.5,-2\r\n3000.25,4\r\n\x1a
1.5,-2\r3000.25,4\r
gr\xf6\xdfe,b\n+1.5e0,\xe2\x88\x922\n.300025E+4,4.\n
,a,b\n0,1.5,-2\n1,3000.25,4\n
,0,1\n0,1.5,-2\n1,3000.25,4\n
Unnamed: 0,a,b\n7,1.5,-2\n3,3000.25,4\n
"","a","b"\n"first",1.5,-2\n"second",3000.25,4\n
a,b\n1.5,-2\na,b\n3000.25,4\n
```csv\n\xef\xbc\x91\xef\xbc\x8e\xef\xbc\x95,-2\n3000.25,4\n```\n
[Data]\n1.5,-2\n3000.25,4\n
END
for encoding in UTF-16LE UTF-16BE UTF-32LE UTF-32BE; do
    prints "$clean" feed 'f64[n, 2]' <(printf '\xef\xbb\xbfa\t\xc3\xa9\r\n1.5\t\xe2\x88\x922\r\n3000.25\t4\r\n' |
        iconv -f UTF-8 -t "$encoding")
done
prints "$clean" table 'id,a,b\n1,1.5,-2\n2,3000.25,4\n' 'f64[n, 2]'
prints "$clean" table '         a   b\n0      1.5  -2\n1  3000.25   4\n' 'f64[n, 2]'
prints $'1,5,6\n2,7,8' table 'id,a,b\n1,5,6\n2,7,8\n' 'i32[n, 3]'
prints $'0,1,2\n3,4,5' table '0,1,2\n3,4,5\n' 'i32[n, 3]'
fails 1 'needs its byte order mark' feed 'f64[n]' <(echo 1 | iconv -t UTF-16LE)
prints 'nan,nan,nan,-inf' table '-nan(ind),-1.#IND,1.#QNAN0,-1.#INF00\n'
prints 'nan,inf,-inf,1.0,0.0' table 'NaN,Infinity,-inf,TRUE,false\n'

while IFS='@' read -r text message; do fails 1 "$message" table "$text"; done <<'END'
@t.csv is empty
a,b\n@holds no rows of numbers
# only a comment\n@holds no rows of numbers
1,2,3\n4,,6\n@t.csv:2: column 2 is empty
1,,3\n4,5,6\n@t.csv:1: column 2 is empty
1,2,\n4,5,6\n@t.csv:1: column 3 is empty
,2,3\n4,5,6\n@t.csv:1: column 1 is empty
1\t\t3\n4\t5\t6\n@t.csv:1: column 2 is empty
1\t\t3\n4\t\t6\n@t.csv:1: column 2 is empty
a,b,c\n1,2,\n4,5,\n@t.csv:2: column 3 is empty
a,b,c\n,2,3\n,5,6\n@t.csv:2: column 1 is empty
a\n1\n""\n3\n@t.csv:3: this row is empty
a\n1\n\n3\n@t.csv:3: this row is empty
a\n\n1\n3\n@t.csv:2: this row is empty
1\n \n3\n@t.csv:2: this row is empty
a,b\n,\n1,2\n@t.csv:2: this row is empty
,\n1,2\n@t.csv:1: this row is empty
1,2\n,\n@t.csv:2: this row is empty; if such rows are not data, pass --skip-empty-rows
1\t2\n\t\n3\t4\n@t.csv:2: this row is empty
a;b\n#WERT!;#NV\n1;2\n@t.csv:2: '#WERT!'
a\n########\n1\n@t.csv:2: '########'
1,2\n#SPILL!,4\n@t.csv:2: '#SPILL!'
1 2\n3 #NV\n@t.csv:2: '#NV'
1,2\n#hash,4\n@t.csv:2: '#hash'
value\nabout 1\n2\n@t.csv:2: this line may be data or a second header
a,b\nlost,lost\n1,2\n@t.csv:2: this line may be data or a second header
a,b,c\n1,2\n3,4\n@t.csv:1: this line names 3 columns, but the rows have 2
a,b\n1,5,2,5\n@t.csv:1: this line names 2 columns, but the rows have 4
x\n1,5\n2,5\n@t.csv:1: the rows under this one heading may be one number or 2
0,1,2\n5,6,7\n@t.csv:1: this line may be data or the numbers of the columns
Sales\n2021,2022\n5,6\n@t.csv:2: this line may be data or the numbers of the columns
400,410\n0.5,0.25\n@t.csv:1: this line may be data or the numbers of the columns
0\n0.5\n@t.csv:1: this line may be data or the numbers of the columns
1,2,3\n\n4,5\n@t.csv:3: this row has 2 cells, but line 1 has 3
1,2\n4,5,6\n@t.csv:2: this row has 3 cells, but line 1 has 2
1,2\n3,oops\n@t.csv:2: 'oops' in column 2 is not a number
1,oops\n3,4\n@t.csv:1: 'oops' in column 2 is not a number
a,b\nNA,NA\n3,4\n@t.csv:2: 'NA' in column 1
1.5x\n2\n@t.csv:1: '1.5x'
about 1\t2\n3\t4\n@t.csv:1: 'about 1'
1,2\n#N/A,4\n@t.csv:2: '#N/A'
1,2\n3,0x10\n@'0x10'
1,2\n3,1e999\n@'1e999' in column 2 does not fit
1,2\n3,"4\n@t.csv:2:
1,2\n3,4\nTotal,6\n@t.csv:3: 'Total'
cat,1\ndog,2\n@t.csv:1: 'cat'
1,5;2\n3.5;4\n@t.csv:2: '3.5' in column 1 is not written with the table's decimal mark
1;2\n3;1,234\n@t.csv:2: '1,234' may be a fraction or thousands
1;2\n3;1.234\n@t.csv:2: '1.234' may be a fraction or thousands
0,1\n0.5,1.5\n@t.csv:1: this line may be data or the numbers of the columns
x,2023,2024\n1,2,3\n@pass --skip-lines 1
END

reports=$root/tests/cli/tables
prints $'1.5,-2.0\n3.0,0.425' feed 'f32[n, 2]' "$reports/fortran_exponent.csv"
prints $'1.0,2.0\n3.0,nan' feed 'f32[n, 2]' "$reports/msvc_nan.csv"
fails 1 'missing_row.csv:3: ' feed 'f32[n, 2]' "$reports/missing_row.csv"
fails 1 "spreadsheet_error.csv:3: '#NV'" feed 'f32[n, 2]' "$reports/spreadsheet_error.csv"

prints $'1234.0\n2345.0' table 'x\n1 234\n2 345\n' 'f64[n]'
prints '1.5' table 'x\n1,5\n' 'f64[n]'
prints '1.0,5.0' table 'x\n1,5\n' 'f64[n, 2]'
fails 1 'may be a fraction or thousands' table 'x\n1,234\n' 'f64[n]'
prints $'1.0\n3.0' table 'a\n1\n\n""\n3\n' 'f64[n]' --skip-empty-rows
prints $'1.0,2.0' table 'a,b\n,\n1,2\n,\n' 'f64[n, 2]' --skip-empty-rows
prints '2.0' table 'value\nin metres\n2\n' 'f64[n]' --skip-lines 2 && has "$err" 't.csv: the numbers start at line 3, column 1'

prints $'1.0,2.0\n4.0,5.0' table '1,2,\n4,5,\n' && has "$err" 't.csv: the numbers end at column 2'
prints $'1.0,2.0\n4.0,5.0' table '1,2\n4,5\n' && lacks "$err" 'the numbers'

# columns COLUMNS TEXT: feeds those columns of a file with that text.
columns() {
    printf '%b' "$2" >t.csv
    feed 'f64[n, m]' "t.csv:$1"
}

pets='Our pets\nname,age,weight (kg),note,legs\n"Rex, Jr",3,7.5,,4\nPolly,40,0.5,talks,2\n'
fails 1 "'Rex, Jr' in column 1 is not a number; to read only some columns" table "$pets"
for choice in 2,3,5 2..3,legs 'age..weight (kg),legs'; do
    prints $'3.0,7.5,4.0\n40.0,0.5,2.0' columns "$choice" "$pets"
done
prints $'4.0,3.0\n2.0,40.0' columns Legs,age "$pets"
notes='age,note,legs\r\n3,"good dog,\r\n\r\n1,2,3",4\r\n40,"cage #2, 5"" wide",2 # "a\r\n7,5" tall,6\r\n'
prints $'3.0,4.0\n40.0,2.0\n7.0,6.0' columns age,legs "$notes"
fails 1 "t.csv:7: 'x' in column 3" columns age,legs "${notes}1,,x\r\n"
fails 1 "t.csv:2: '12" table '1;2\n3;"12\n345"\n'
prints '2.0' columns A 'Exported,2024\na,A\n1,2\n'
prints $'1.0\n1.0' columns 2 'cat,1\nTotal,1\n' && has "$err" "t.csv:2: the row 'Total' is read as data"
prints $'3.0\n1.0\n5.0' columns a 'tag,a\n#NV,3\nplain,1\n#hash,5\n'
prints $'3.0\n1.0' columns 2 'tag,a\n#hash,3\nplain,1\n'
fails 1 't.csv:3: this may be a comment or a row' columns a 'tag,a\nplain,1\n# hash,3\nother,5\n'
fails 1 't.csv:1: this line may be data' columns 2..3 'tag,2021,2022\ncat,1,2\n'
prints $'1.0\n2.0' columns 1 '1,a,b,c\n2,,,\n'
prints $'1.5\n2.5' columns 2 'cat;1,5\ndog;2,5\n'
prints $'0.5\n2.5' columns 2 ',0,1\n0,0.5,cat\n1,2.5,dog\n'
fails 1 "no column is named 'lgs'" columns age,lgs "$pets"
fails 1 "several columns are named 'a'" columns a 'a,a\n1,2\n'
for choice in 0 2..6; do fails 1 'numbered from 1 to 5' columns $choice "$pets"; done
fails 1 'runs backwards' columns 3..2 "$pets"
fails 1 't.csv:3: column 4 is empty' columns age,note "$pets"
fails 1 't.csv:1: column 2 is empty' columns 2..3 'cat,,\ndog,1,2\n'
fails 1 't.csv:2: this row has 3 cells, but line 1 has 2' columns 2 'cat,1\nroom 1,2,3\n'
fails 1 't.csv:2: this row has 3 cells, but line 1 has 2' columns a 'a b\n1 5 6\n'

# What is ambiguous, a flag settles.
prints '3.0,1.234' table '3;1,234\n' 'f64[n, 2]' --decimal comma
prints '3.0,1234.0' table '3;1,234\n' 'f64[n, 2]' --decimal point
fails 1 'pass --decimal comma' table '1,5\n2,25\n' 'f64[n]'
prints $'1.5\n2.25' table '1,5\n2,25\n' 'f64[n]' --decimal comma
prints '0.5,1.5' table '0,1\n0.5,1.5\n' 'f64[n, 2]' --skip-lines 1
prints $'0.0,1.0\n0.5,1.5' table '0,1\n0.5,1.5\n' 'f64[n, 2]' --skip-lines 0
fails 2 'point or comma' table '1' 'f64[n]' --decimal dot

# Integers are exact or refused.
prints '9007199254740993,-9223372036854775808' table '9007199254740993,-9223372036854775808' 'i64[n, 2]'
prints '18446744073709551615,0,120,3' table '1.8446744073709551615e19,-0.0,1.20e2,300e-2' 'u64[n, 4]'
for case in u8:256 u8:-1 i8:128 i8:-129 i32:2.5 i32:1e-1 i32:nan bool:2 i64:9223372036854775808 \
    u64:18446744073709551616 i64:1e99999999999999999999 i64:1.00000000000000000001; do
    fails 1 "t.csv:2: '${case#*:}' in column 1 does not fit 'x'" table "1\n${case#*:}\n" "${case%:*}[n]"
done

# Shapes.
shape_of() { table "$@" --fetch x; }
mentions 'x: i32[3]' shape_of '1\n2\n3\n' 'i32[n]'
mentions 'x: i32[3]' shape_of '1,2,3\n' 'i32[n]'
mentions 'x: i32[3, 1]' shape_of '1\n2\n3\n' 'i32[n, 1]'
mentions 'x: i32[]' shape_of '7\n' 'i32[]'
mentions 'x: i32[1, 2, 3]' shape_of '1,2,3,4,5,6\n' 'i32[n, 2, 3]'
mentions 'x: i32[1, 3, 2]' shape_of '1,2,3,4,5,6\n' 'i32[n, m, 2]'
fails 1 "2 rows and 2 columns does not fit 'x', which is i32[n]" table '1,2\n3,4\n' 'i32[n]'
fails 1 "does not fit 'x', which is i32[n, 2]" table '1,2,3,4\n' 'i32[n, 2]'
fails 1 'does not fit' table '1,2,3,4\n' 'i32[n, a, b]'

# A table that is cut short is a smaller table or an error, and never a crash.
whole='T\n,"a",b\r\n0,"1,000.5",-2e1\n1,3,4\n'
printf '%b' "$whole" >whole.csv
for ((size = 0; size < $(wc -c <whole.csv); size++)); do
    head -c "$size" whole.csv >t.csv
    feed 'f64[n, 2]' t.csv >/dev/null 2>&1
    exits 0 test $? -le 1
done
