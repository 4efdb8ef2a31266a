#!/usr/bin/env bash
# Machines whose driver works and whose other libraries do not, on the CUDA doubles.
# shellcheck source=tests/doctor/machines.sh
source "$(dirname "$0")/machines.sh"

# ---- Missing ----

machine "there is a driver and nothing else"
driver && diagnosis fails no-toolkit
says 'cuBLAS, cuDNN, cuRAND, NVRTC' 'CUDA Version: 13.0' 'pip install nvidia-cublas nvidia-cudnn-cu13'
exits 1 runnel doctor --require-gpu

machine "there is a toolkit, but no cuDNN"
driver 12 && toolkit 12 "$m/usr/local/cuda/lib64" && diagnosis works no-cudnn
says libcudnn.so.9 "toolkit in $m/usr/local/cuda" 'some convolutions run on the CPU' nvidia-cudnn-cu12
has "$out" '{"work": "convolutions", "device": "/device:CPU:0"'
has "$out" '{"work": "matrix products", "device": "/device:GPU:0"'

machine "the search path names the folder above the libraries"
driver && toolkit 13 "$m/cuda/lib64" && cudnn 13 "$m/cuda/lib64"
LD_LIBRARY_PATH=$m/cuda diagnosis fails folder-above && says "use $m/cuda/lib64"
diagnosis fails folder-above --library-path "$lib:$m/cuda" && says "use $m/cuda/lib64"
LD_LIBRARY_PATH=$m/cuda/lib64 all_work ''

machine "a library has lost the link by which it is asked for"
healthy && mv "$lib"/libcurand.so.10{,.4.0} && diagnosis works no-link
says "ln -s $lib/libcurand.so.10.4.0 $lib/libcurand.so.10"
rm "$lib/libcurand.so.10.4.0" && ln -s gone "$lib/libcurand.so.10" && diagnosis works dangling-link

# ---- Found where other programs do not look ----

machine "pip has installed the libraries for CUDA 12"
packages=$m/venv/lib/python3.12/site-packages/nvidia
driver 12 && cudnn 12 "$packages/cudnn/lib" && copy 12 "$packages/cublas/lib" 'libcublas*'
copy 12 "$packages/curand/lib" 'libcurand*' && copy 12 "$packages/cuda_nvrtc/lib" 'libnvrtc*'
VIRTUAL_ENV=$m/venv all_work '' && library cudnn ok "$packages/cudnn/lib/libcudnn.so.9"

machine "pip has installed the libraries for CUDA 13"
packages=$m/venv/lib/python3.12/site-packages/nvidia
driver && cudnn 13 "$packages/cudnn/lib" && toolkit 13 "$packages/cu13/lib"
VIRTUAL_ENV=$m/venv all_work '' && library cublas ok "$packages/cu13/lib/libcublas.so.13"

# ---- The wrong version ----

machine "a program wants cuBLAS 12, and there is only 13"
healthy && all_work want-other-version --want libcublas.so.12
says "$lib/libcublas.so.13 (version 13.1.0)" 'comes with CUDA 12' unsafe

machine "cuBLAS is 10, and runnel wants 11 or later"
driver && copy 13 "$lib" 'libcurand*' 'libnvrtc*'
fake "$lib/libcublas.so.10" -Wl,-soname,libcublas.so.10 -DPROPERTY=cublasGetProperty -DMAJOR=10
diagnosis works 'other-version no-cudnn' && says "$lib/libcublas.so.10 (version 10.4.1)" libcublas.so.11 unsafe

machine "cuBLAS 12 has been renamed to 13"
healthy && copy 12 "$lib" 'libcublas*' && mv "$lib"/libcublas.so.{12,13}
diagnosis works renamed && says "$lib/libcublas.so.13 has been renamed" 'really libcublas.so.12' 12.4.5

machine "the driver is too old for the toolkit"
healthy && export CUDA_DOUBLES_DRIVER=12040
diagnosis fails driver-too-old-for-toolkit && says "$lib/libcublas.so.13" "$lib/libcudnn.so.9"
says 'built for CUDA 13' 'only up to CUDA 12.4' nvidia-cublas-cu12
story="and an older toolkit is there too"
toolkit 12 "$m/usr/local/cuda-12.4/lib64" && cudnn 12 "$m/usr/local/cuda-12.4/lib64"
all_work 'too-new-for-driver too-new-for-driver' && library cublas ok "$m/usr/local/cuda-12.4/lib64/libcublas.so.12"

machine "cuDNN has dropped the GPU"
driver && toolkit 12 && cudnn && copy 13 "$lib" 'libcublasLt*'
CUDA_DOUBLES_CAPABILITY=61 diagnosis works cudnn-dropped-gpu && says 'capability 7.5' 6.1 'cuDNN 9.10'

machine "CUDA 13 has dropped the GPU"
driver && copy 13 "$lib" 'libcublas*' && export CUDA_DOUBLES_CAPABILITY=70
diagnosis fails 'toolkit-dropped-gpu disabled disabled disabled' --disable cudnn,curand,nvrtc,openblas
says 'capability 7.5' nvidia-cublas-cu12

machine "NVRTC is newer than the driver"
healthy 12 && export CUDA_DOUBLES_DRIVER=12000 && all_work ''
CUDA_DOUBLES_FAIL=cuModuleLoadData=222 diagnosis works ptx-too-new && says 'NVRTC 12.4' 'CUDA 12.0'

machine "NVRTC is older than the GPU"
driver 12 && toolkit 11.2 && cudnn 11.2 && CUDA_DOUBLES_CAPABILITY=89 all_work ''

# ---- Incomplete or mixed ----

machine "cuDNN lacks a part"
healthy && rm "$lib/libcudnn_ops.so.9" && diagnosis works incomplete && says 'libcudnn_ops.so.9 is missing'
put "$lib/libcudnn_ops.so.9" && diagnosis works damaged-part && says "$lib/libcudnn_ops.so.9: the file is empty"
cp "$doubles/12/libcudnn_ops.so.9" "$lib" && diagnosis works mixed-cudnn

machine "on WSL, a part of cuDNN 8 needs the driver under a name with no version"
healthy 11.2 && wsl && fake "$m/libcuda.so" -Wl,-soname,libcuda.so
fake "$lib/libcudnn_cnn_infer.so.8" -Wl,--no-as-needed "$m/libcuda.so"
diagnosis works needs-plain-libcuda && says LD_LIBRARY_PATH=/usr/lib/wsl/lib

machine "the search path offers cuBLAS another install's cuBLASLt"
healthy && fake "$m/other/libcublasLt.so.13" && export LD_LIBRARY_PATH=$m/other
all_work mixed-installs && says "$lib/libcublas.so.13" "$m/other/libcublasLt.so.13"

machine "the search path offers cuDNN another release's engine"
healthy && copy 12 "$m/other" 'libcudnn_engines_precompiled*' && export LD_LIBRARY_PATH=$m/other
all_work mixed-installs && says "$m/other/libcudnn_engines_precompiled.so.9"

machine "there are two copies of cuDNN"
healthy && copy 12 "$lib" 'libcublasLt*' && cudnn 12 "$m/old" && export LD_LIBRARY_PATH=$m/old
all_work '' && says "$m/old/libcudnn.so.9 (version 9.1.0) hides $lib/libcudnn.so.9 (version 9.19.0)"

machine "a decoy with the right name and an ancient version comes first"
healthy && copy 11.2 "$m/decoy" 'libcublas*' && mv "$m"/decoy/libcublas.so.{11,13}
LD_LIBRARY_PATH=$m/decoy all_work renamed && says "passes over it and uses $lib/libcublas.so.13"

machine "NVRTC's builtins have the wrong name"
healthy && mv "$lib"/libnvrtc-builtins{.so.13.0,.so} && diagnosis works no-builtins
says libnvrtc-builtins.so.13.0

machine "the driver's PTX compiler is missing"
healthy && CUDA_DOUBLES_FAIL=cuModuleLoadData=221 diagnosis works no-ptx-compiler

# ---- Failing at work ----

machine "another program has filled the GPU"
healthy && export CUDA_DOUBLES_FAIL=cudnnCreate
CUDA_DOUBLES_MEMORY=8388608 diagnosis works gpu-memory && says 'MiB free'
diagnosis works broken

machine "cuBLAS gives wrong answers, and cuRAND aborts"
healthy && fake "$lib/libcurand.so.10" '-DON_LOAD=(fputs("no licence\n", stderr), abort(), 0)'
CUDA_DOUBLES_WRONG=cublas diagnosis works 'crash broken' && library nvrtc ok
says "cuRAND ($lib/libcurand.so.10) crashed" 'no licence' 'wrong answer'

machine "there are several toolkits, and variables left from others"
driver && toolkit 13 "$m/cuda-13.0/lib64" && cudnn && toolkit 11.2 "$m/cuda-11.2/lib64"
export CUDA_HOME=$m/cuda-13.0 && all_work ''
CUDA_PATH=$m/cuda-11.2 all_work variables-disagree && says "CUDA 11.2 in $m/cuda-11.2" "CUDA 13.0 in $m/cuda-13.0"
CUDA_PATH_V10_1=$m/cuda-10.1 all_work leftover-variable && says 'unset CUDA_PATH_V10_1'
LD_LIBRARY_PATH=$m/cuda-10.1/lib64 all_work leftover-folder
CUDA_HOME=$m/cuda-11.2 LD_LIBRARY_PATH=$m/cuda-13.0/lib64 all_work variable-of-other-toolkit
CUDA_HOME=$m/cuda-13.0/lib64 LD_LIBRARY_PATH=$m/cuda-13.0/lib64 all_work variable-too-deep
LD_LIBRARY_PATH=$machines/cuda-13.0/lib64 all_work relative-folder
