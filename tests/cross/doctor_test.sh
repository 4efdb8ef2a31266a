#!/usr/bin/env bash
# The loader and the doctor on broken Windows machines, built of stand-in DLLs in Wine's drive C.
# Usage: doctor_test.sh PROGRAMS CC WINE_PREFIX
# shellcheck source=tests/doctor/machines.sh
source "$(dirname "$0")/../doctor/machines.sh" "$1" "$2" ''

export WINEPREFIX=$3 # never the user's own, as folders are removed from it
c=$WINEPREFIX/drive_c
driver=$c/windows/system32/nvcuda.dll nvidia="$c/Program Files/NVIDIA"
toolkits="$nvidia GPU Computing Toolkit"

windows() {
    story=$1
    rm -rf "${c:?}/dev" "$driver" "$nvidia" "$toolkits"
    unset "${!CUDA_@}" WINEPATH CONDA_PREFIX VIRTUAL_ENV
    export RUNNEL_DISABLE=openblas
}
trap 'windows ""; conclude' EXIT

# stand_in FILE SYMBOLS FLAG...: see stand_in.c.
stand_in() {
    mkdir -p "${1%/*}" &&
        "$compiler" -shared -w -I"$root" -o "$1" "$root/tests/cross/stand_in.c" "-DSYMBOLS=$2_SYMBOLS" "${@:3}"
}
# give FOLDER PATTERN...: those of the sound stand-ins.
give() { doubles=$scratch copy sound "$@"; }
with_driver() { windows "$1" && give "${driver%/*}" nvcuda.dll; }
# JSON doubles each backslash.
tells() { says "${@//\\/\\\\}"; }
opens() { library "$1" ok "${2//\\/\\\\}"; }

stand_in sound/nvcuda.dll RN_DRIVER
stand_in sound/cublasLt64_13.dll PART
stand_in sound/cublas64_13.dll RN_CUBLAS -DIMPORTS_A_PART sound/cublasLt64_13.dll
stand_in sound/curand64_10.dll RN_CURAND
stand_in sound/nvrtc64_130_0.dll RN_NVRTC
stand_in sound/cudnn64_9.dll RN_CUDNN
for part in graph ops cnn engines_precompiled engines_runtime_compiled heuristic; do
    stand_in "sound/cudnn_${part}64_9.dll" PART
done
toolkit=('cublas*' 'curand*' 'nvrtc*')

# The stand-in driver has no GPU, so each machine that has it has the problem no-device.

windows "there is nothing of NVIDIA's"
diagnosis fails no-gpu && says --sim-gpus && has "$out" 'no nvcuda.dll in System32'

story="there is a GPU, and no driver"
device='HKLM\System\CurrentControlSet\Enum\PCI\VEN_10DE&DEV_2684'
exits 0 wine reg add "$device\\0" /f /v ClassGUID /d '{4d36e968-e325-11ce-bfc1-08002be10318}'
exits 0 wine reg add "$device\\0" /f /v HardwareID /t REG_MULTI_SZ \
    /d 'PCI\VEN_10DE&DEV_2684&REV_A1\0PCI\VEN_10DE&DEV_2684&CC_030000'
diagnosis fails 'no-driver no-toolkit' && has "$out" 10de:2684 && lacks "$said" sudo
exits 0 wine reg delete "$device" /f

# ---- Places ----

with_driver "NVIDIA's installers were run"
give "$toolkits/CUDA/v13.0/bin/x64" "${toolkit[@]}" && give "$nvidia/CUDNN/v9.19/bin/13.1" 'cudnn*'
diagnosis fails no-device && says 'Device Manager'
opens cuda 'C:\windows\system32\nvcuda.dll'
opens cublas 'C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v13.0\bin\x64\cublas64_13.dll'
opens cudnn 'C:\Program Files\NVIDIA\CUDNN\v9.19\bin\13.1\cudnn64_9.dll'

with_driver "CUDA_PATH, pip and conda each have a part"
give "$c/dev/cüda/bin" 'curand*' && give "$c/dev/conda/Library/bin" 'nvrtc*'
pip=$c/dev/venv/Lib/site-packages/nvidia
give "$pip/cu13/bin/x86_64" 'cublas*' && give "$pip/cudnn/bin" 'cudnn*'
export CUDA_PATH='C:\dev\cüda' CONDA_PREFIX='C:\dev\conda' VIRTUAL_ENV='C:\dev\venv'
diagnosis fails no-device
opens curand 'C:\dev\cüda\bin\curand64_10.dll'
opens nvrtc 'C:\dev\conda\Library\bin\nvrtc64_130_0.dll'
opens cublas 'C:\dev\venv\Lib\site-packages\nvidia\cu13\bin\x86_64\cublas64_13.dll'
opens cudnn 'C:\dev\venv\Lib\site-packages\nvidia\cudnn\bin\cudnn64_9.dll'

windows "the driver is on PATH and in the current folder, but not in System32"
give "$c/dev/bin" '*' && give . nvcuda.dll && export WINEPATH='C:\dev\bin'
diagnosis fails driver-outside-system32 && tells 'C:\dev\bin\nvcuda.dll' && library cuda missing
rm nvcuda.dll

with_driver "PATH names the folder above bin"
give "$c/dev/cuda/bin" "${toolkit[@]}" 'cudnn*' && export WINEPATH='C:\dev\cuda'
diagnosis fails 'no-device folder-above'
tells 'PATH names C:\dev\cuda, but the libraries are in C:\dev\cuda\bin'

# ---- What is missing ----

with_driver "cuDNN is missing"
give "$c/dev/bin" "${toolkit[@]}" && export WINEPATH='C:\dev\bin'
diagnosis fails 'no-device no-cudnn' && says cudnn64_9.dll 'its bin folder on PATH'

story="cuDNN 8 lacks zlibwapi.dll"
stand_in "$c/dev/zlib/zlibwapi.dll" PART
stand_in "$c/dev/bin/cudnn64_8.dll" RN_CUDNN -DMAJOR=8
for part in ops_infer cnn_infer ops_train cnn_train; do
    stand_in "$c/dev/bin/cudnn_${part}64_8.dll" SOLVER -DIMPORTS_A_PART "$c/dev/zlib/zlibwapi.dll"
done
cp "$c/dev/zlib/zlibwapi.dll" . # where it must not be taken from
diagnosis fails 'needs-zlibwapi no-device' && says 'exists, but needs zlibwapi.dll'
story="and then has it, elsewhere on PATH"
WINEPATH+=';C:\dev\zlib'
diagnosis fails no-device && opens cudnn 'C:\dev\bin\cudnn64_8.dll'
rm zlibwapi.dll

story="cuBLAS is there, and its dependency is not"
rm "$c/dev/bin/cublasLt64_13.dll"
diagnosis fails 'missing-dependency no-device' && says 'needs cublasLt64_13.dll' && library cublas broken

with_driver "another program wants an older cuSOLVER"
give "$c/dev/bin" "${toolkit[@]}" 'cudnn*' && export WINEPATH='C:\dev\bin'
stand_in "$c/dev/bin/cusolver64_11.dll" SOLVER -DMAJOR=11
diagnosis fails 'want-other-version no-device' --want cusolver64_10.dll
tells 'C:\dev\bin\cusolver64_11.dll (version 11.4.4)' unsafe
story="and it is renamed"
mv "$c/dev/bin/cusolver64_1"{1,0}.dll
diagnosis fails 'renamed no-device renamed' --want cusolver64_10.dll
rm "$c/dev/bin/cusolver64_10.dll"

story="an uninstalled toolkit left its variable"
CUDA_PATH_V11_2='C:\dev\CUDA\v11.2' diagnosis fails 'no-device leftover-variable'
tells 'CUDA_PATH_V11_2 names C:\dev\CUDA\v11.2' '$ set CUDA_PATH_V11_2='

story="a download stopped"
truncate -s 2000 "$c/dev/bin/curand64_10.dll"
diagnosis fails 'truncated no-device' && tells '$ del '
give "$c/dev/bin" 'curand*'

# ---- The driver ----

story="nvcuda.dll lacks an export"
stand_in "$driver" RN_DRIVER -DcuDevicePrimaryCtxRetain=withheld
diagnosis fails driver-lacks-symbol && tells 'C:\windows\system32\nvcuda.dll lacks the symbol cuDevicePrimaryCtxRetain'

story="it crashes"
stand_in "$driver" RN_DRIVER '-DINIT=*(volatile int *)8'
diagnosis fails crash && says 'in cuInit' 'access violation'

story="it hangs"
stand_in "$driver" RN_DRIVER '-DINIT=(_sleep(60000), 0)'
diagnosis fails crash-hang --time-limit 3
