#!/usr/bin/env bash
# What needs no working CUDA: machines with no GPU, other systems, --want, and the flags.
# shellcheck source=tests/doctor/machines.sh
source "$(dirname "$0")/machines.sh"

machine "there is no GPU at all"
diagnosis fails no-gpu && library cuda missing && library nccl missing && says --sim-gpus
exits 0 runnel doctor && has "${out%%$'\n'*}" 'No GPU is to be had here'
has "$out" 'Libraries not needed by runnel' && exits 1 runnel doctor --require-gpu
container && diagnosis fails no-gpu-in-container
fails 2 'linux, macos or windows' runnel doctor --system plan9
fails 2 'number of seconds' runnel doctor --time-limit 0
fails 2 "a file's name" runnel doctor --want ''
fails 1 'not a folder' runnel doctor --sysroot "$m/nowhere"
RUNNEL_DISABLE=cudaa fails 1 RUNNEL_DISABLE runnel doctor

machine "a Mac"
diagnosis fails mac --system macos && says 'CUDA does not exist for macOS' --sim-gpus

machine "the GPU has no driver"
card 2204 nouveau && diagnosis fails 'no-driver no-toolkit' && says 'bound to nouveau'
story="a container was started without its host's GPU"
container && diagnosis fails 'container-without-driver no-toolkit' && says '--gpus all'

machine "the toolkit's stub is the only libcuda"
card 2204 && fake "$m/stubs/libcuda.so" -DSTUB -Wl,-soname,libcuda.so.1
LD_LIBRARY_PATH=$m/stubs diagnosis fails 'only-stub no-toolkit' && lacks "$out" 'ln -s'

machine "the C library is musl"
card 2204 nvidia && put "$m/lib/ld-musl-x86_64.so.1" && fake "$m/ld-glibc.so" -Wl,-soname,ld-glibc.so
fake "$lib/libcuda.so.1" -Wl,--no-as-needed "$m/ld-glibc.so"
diagnosis fails 'musl no-toolkit' && says "$lib/libcuda.so.1 exists" glibc

# ---- Another program's library ----

# wanted FILE ID [FLAG...]: the one answer, which is a note if it is no problem.
wanted() {
    exits 0 runnel doctor --json --want "$1" "${@:3}" || return
    said=$(grep -F "{\"id\": \"$2\"" <<<"$out") || complain "$story: there is no finding $2"
}
solver() { fake "$1/libcusolver.so.$2" "-Wl,-soname,libcusolver.so.$2" -DPROPERTY=cusolverGetProperty "-DMAJOR=$2" "${@:3}"; }

machine "version 11 is there, and 10 is wanted"
solver "$m/a" 11 && export LD_LIBRARY_PATH=$m/a
wanted libcusolver.so.10 want-other-version && says "$m/a/libcusolver.so.11 (version 11.4.1)" 'CUDA 10 or 11.0' unsafe
library cusolver ok "$m/a/libcusolver.so.11" 11.4.1
wanted libcusolver.so.11 want-loads && wanted "$m/a/libcusolver.so.11" want-loads
wanted libcusolver.so want-no-link && wanted libnothing.so.3 want-missing
wanted cusolver64_10.dll want-other-system && says "$m/a/libcusolver.so.11"
story="it has been linked to the wanted name"
ln -s libcusolver.so.11 "$m/a/libcusolver.so.10"
wanted libcusolver.so.10 renamed && says 'really libcusolver.so.11' 11.4.1

machine "version 10 is there, and 11 is wanted"
solver "$m/cuda/lib64" 10 && export CUDA_HOME=$m/cuda
wanted libcusolver.so.11 want-other-version && says "$m/cuda/lib64/libcusolver.so.10"
wanted libcusolver.so.10 want-off-path && says "export LD_LIBRARY_PATH=$m/cuda/lib64:"
LD_LIBRARY_PATH=$m/cuda wanted libcusolver.so.10 want-folder-above && says "Add $m/cuda/lib64"

machine "the file is there, and what it needs is not"
fake "$m/a/libnvJitLink.so.12" -Wl,-soname,libnvJitLink.so.12 && export LD_LIBRARY_PATH=$m/a
solver "$m/a" 11 -Wl,--no-as-needed "$m/a/libnvJitLink.so.12" && wanted libcusolver.so.11 want-loads
truncate -s 5000 "$m/a/libnvJitLink.so.12" && wanted libcusolver.so.11 damaged-dependency
rm "$m/a/libnvJitLink.so.12" && wanted libcusolver.so.11 missing-dependency && says 'needs libnvJitLink.so.12'
library cusolver broken

machine "the file is damaged, or kills whoever loads it"
export LD_LIBRARY_PATH="$m/it's" && fake "$m/it's/libx.so.1" '-DON_LOAD=raise(SIGSEGV)'
wanted libx.so.1 crash && says 'signal 11'
printf '\3' | dd of="$m/it's/libx.so.1" bs=1 seek=18 conv=notrunc status=none && wanted libx.so.1 wrong-processor
fake "$m/it's/libx.so.1" && truncate -s 5000 "$m/it's/libx.so.1" && wanted libx.so.1 truncated
exits 0 runnel doctor --want libx.so.1 && has "$out" "rm '$m/it'\\''s/libx.so.1'"
put "$m/it's/libx.so.1" '<html>' && wanted libx.so.1 not-a-library
mkfifo "$m/it's/liby.so.1" && wanted liby.so.1 not-a-library
exits 0 runnel doctor --want $'lib\e[2J.so' && lacks "$out" $'\e'

# ---- Windows' files, on any system ----

machine "a DLL of another version is there"
dll "$m/bin/cusolver64_11.dll" cusolver64_11.dll && dll "$m/bin/cudnn64_9.dll" cudnn64_9.dll && PATH+=:$m/bin
wanted cusolver64_10.dll want-other-version && says "$m/bin/cusolver64_11.dll" unsafe
wanted 'C:\tools\cudnn64_8.dll' want-other-version && says "$m/bin/cudnn64_9.dll (version 9)"
wanted cusolver64_11.dll want-sound
cp "$m"/bin/cusolver64_1{1,0}.dll && wanted cusolver64_10.dll renamed && says 'really cusolver64_11.dll'
truncate -s 600 "$m/bin/cusolver64_10.dll" && wanted cusolver64_10.dll truncated

machine "PATH names the folder above bin"
dll "$m/cuda/bin/cudnn64_8.dll" cudnn64_8.dll zlibwapi.dll && PATH+=:$m/cuda
PATH=$PATH:$m/cuda/bin wanted cudnn64_8.dll needs-zlibwapi && says 'needs zlibwapi.dll'
dll "$m/cuda/bin/zlibwapi.dll" zlibwapi.dll && wanted cudnn64_8.dll want-folder-above && says "Add $m/cuda/bin to PATH"

machine "CUDA 13 keeps its DLLs below bin"
dll "$m/cuda/bin/x64/cublas64_13.dll" cublas64_13.dll && PATH+=:$m/cuda/bin && export CUDA_PATH=$m/cuda
wanted cublas64_13.dll want-folder-above && says "is in $m/cuda/bin/x64"

machine "cuDNN 9 has a tree of its own"
tree="$m/Program Files/NVIDIA/CUDNN/v9.19/bin"
dll "$tree/12.9/cudnn64_9.dll" cudnn64_9.dll && dll "$tree/13.1/cudnn64_9.dll" cudnn64_9.dll
wanted cudnn64_9.dll want-off-path --system windows && says "set PATH=$tree/13.1;"
library cudnn ok "$tree/13.1/cudnn64_9.dll" && library cublas missing

machine "PATH names the folder above bin, which has another version"
dll "$m/cuda/bin/cusolver64_11.dll" cusolver64_11.dll && PATH+=:$m/cuda
wanted cusolver64_10.dll want-other-version && says "$m/cuda/bin/cusolver64_11.dll"
has "$out" "In PATH, use $m/cuda/bin"
PATH=$PATH:$m/cuda/bin wanted CUSOLVER64_11.DLL want-sound

machine "a release's file is numbered unlike its soname, and has not been renamed"
fake "$lib/libcudart.so.11.8.89" -Wl,-soname,libcudart.so.11.0 && ln -s libcudart.so.11.8.89 "$lib/libcudart.so.11.0"
cupti=$m/usr/local/cuda/extras/CUPTI/lib64
fake "$cupti/libcupti.so.2022.3.0" -Wl,-soname,libcupti.so.11.8 && ln -s libcupti.so.2022.3.0 "$cupti/libcupti.so.11.8"
exits 0 runnel doctor --json && lacks "$out" renamed
library cudart ok "$lib/libcudart.so.11.0" 11.8.89 && library cupti ok "$cupti/libcupti.so.11.8"

machine "a renamed file has no soname, and only its own word gives it away"
fake "$lib/libcublas.so.13" -DPROPERTY=cublasGetProperty -DMAJOR=11
exits 0 runnel doctor --json && has "$out" "libcublas.so.13 has been renamed: it is really version 11 (cuBLAS 11.4.1)"

machine "a device has the members that runnel devices gives it"
cpu_members() { grep -F '"name": "/device:CPU:0"' <<<"$out" | grep -o '"[a-z_]*":' | tr -d '\n'; }
exits 0 runnel devices --json && listed=$(cpu_members) && has "$listed" '"simulated":'
exits 0 runnel doctor --json && has "$(cpu_members)" "$listed"
