#!/usr/bin/env bash
# Machines whose driver, kernel module or GPU is at fault, on the CUDA doubles.
# shellcheck source=tests/doctor/machines.sh
source "$(dirname "$0")/machines.sh"

machine "a healthy machine raises no alarm, and is left as it was"
healthy && card 2204 nvidia && module 580.65.06 nvidiactl nvidia-uvm
before=$(find "$m" | sort)
all_work '' --require-gpu && has "$out" '"notes": [' && library cudnn ok "$lib/libcudnn.so.9" 9.19.0
[[ $(find "$m" | sort) == "$before" ]] || complain "the machine was changed"
mentions 'NVIDIA GPU 10de:2204 at 0000:01:00.0, bound to nvidia' runnel doctor
has "$out" 'nvidia 580.65.06, proprietary' && has "$out" 'supports CUDA up to 13.0'
story="a GPU of two multiprocessors is used, and TF32 is off unless asked for"
has "$out" 'TF32 is off' && mentions 'TF32 is on' runnel doctor --tf32
story="disable and library_path are honoured"
diagnosis works disabled --disable cudnn && library cudnn disabled
diagnosis fails disabled --disable cuda && exits 1 runnel doctor --disable cuda --require-gpu
all_work '' --library-path "$doubles/12" && library cublas ok "$doubles/12/libcublas.so.12"
RUNNEL_SIM_GPUS=2 diagnosis fails 'driver-not-in-library-path no-toolkit' --library-path "$m/dev"

# ---- The wrong file ----

machine "the toolkit's stub is ahead of the driver"
healthy && fake "$m/stubs/libcuda.so.1" -DSTUB && export LD_LIBRARY_PATH=$m/stubs
all_work stub && says "$m/stubs/libcuda.so.1 is the toolkit's stub" "real driver is $lib/libcuda.so.1"
rm "$lib/libcuda.so.1" && diagnosis fails stub && library cuda broken

machine "an image's forward-compatibility driver meets a GeForce card"
healthy && fake_driver "$m/compat" -DINIT=804 && export LD_LIBRARY_PATH=$m/compat
all_work compat-driver && says "Take $m/compat out"

machine "an image's own driver hides the host's"
healthy && fake_driver "$m/image" -DINIT=803 && export LD_LIBRARY_PATH=$m/image
all_work driver-hides-host && says "$m/image/libcuda.so.1" "hides the driver that does, $lib/libcuda.so.1"

machine "a Linux driver is installed inside WSL"
toolkit 13 && cudnn 13 && wsl && driver 13 "$m/usr/lib/wsl/lib" && fake_driver "$lib" -DINIT=100
all_work linux-driver-in-wsl && library cuda ok "$m/usr/lib/wsl/lib/libcuda.so.1"

machine "NixOS keeps the driver off the system's path"
toolkit 13 && cudnn 13 && driver 13 "$m/run/opengl-driver/lib"
all_work '' && library cuda ok "$m/run/opengl-driver/lib/libcuda.so.1"

for folder in usr/lib/aarch64-linux-gnu/{tegra,nvidia} opt/nvidia/l4t-gpu-libs/nvgpu; do
    machine "a Jetson keeps the driver in /$folder"
    toolkit 13 "$m/usr/local/cuda/targets/aarch64-linux/lib" && cudnn 13 && driver 13 "$m/$folder"
    all_work '' && library cuda ok "$m/$folder/libcuda.so.1"
done

machine "a 32-bit driver comes first"
healthy && driver 13 "$m/lib32" && export LD_LIBRARY_PATH=$m/lib32
printf '\1' | dd of="$m/lib32/libcuda.so.1" bs=1 seek=4 conv=notrunc status=none
all_work '' && says "Skipped $m/lib32/libcuda.so.1: the file is a 32-bit library"

machine "an image was built with the driver mounted, and kept an empty file"
healthy && container && put "$m/left/libcuda.so.1" && export LD_LIBRARY_PATH=$m/left
all_work empty-driver && says "$m/left/libcuda.so.1 is empty"
head -c 5000 "$lib/libcuda.so.1" >"$m/left/libcuda.so.1" && all_work truncated

machine "the driver is from before CUDA 11"
toolkit 13 && cudnn 13 && fake "$lib/libcuda.so.418.67" -DDRIVER_VERSION=10010
ln -s libcuda.so.418.67 "$lib/libcuda.so.1"
diagnosis fails old-driver && says 'driver 418.67' 'supports CUDA 10.1'

machine "the driver's file was replaced by one that lacks a symbol"
toolkit 13 && cudnn 13 && fake "$lib/libcuda.so.1" -DDRIVER_VERSION=13000
diagnosis fails driver-lacks-symbol && says "$lib/libcuda.so.1 lacks the symbol cuInit"

machine "a driver that lacks a symbol does not start either"
toolkit 13 && cudnn 13 && fake "$lib/libcuda.so.1" -DDRIVER_VERSION=13000 '-DINIT=raise(SIGSEGV)'
diagnosis fails 'crash driver-lacks-symbol' && says 'crashed in cuInit, with signal 11'
fake "$lib/libcuda.so.1" -DINIT=803 && diagnosis fails 'driver-lacks-symbol module-mismatch'
fake "$lib/libcuda.so.1" -DINIT=0 && diagnosis fails driver-lacks-symbol

machine "the driver lies in the toolkit that a variable names"
lib=$m/kit/lib64 && healthy
CUDA_HOME=$m/kit all_work '' && library cuda ok "$lib/libcuda.so.1"

machine "the search path leads to the driver in a way that the search cannot use"
lib=$m/kit && healthy
LD_LIBRARY_PATH=$machines/kit diagnosis fails relative-folder && says 'So these are not found'
diagnosis fails file-for-folder --library-path "$lib/libcuda.so.1" && says "use $lib instead"
runner=(env -C "$lib") && diagnosis fails current-folder --library-path .

machine "the driver also exports other generations of its calls"
toolkit 13 && cudnn 13 && fake_driver "$lib" -DOTHER_GENERATIONS && all_work ''

machine "the driver crashes, or hangs"
toolkit 13 && cudnn 13 && fake_driver "$lib" '-DINIT=raise(SIGSEGV)'
diagnosis fails crash && says "($lib/libcuda.so.1) crashed in cuInit, with signal 11" '--disable cuda'
library cuda broken "$lib/libcuda.so.1" && library cublas ok
fake_driver "$lib" '-DINIT=pause()'
# Whatever else is slow on a busy machine would count as hung too.
exits 0 runnel doctor --time-limit 1 --disable cublas,cudnn,curand,nvrtc,openblas
has "$out" "($lib/libcuda.so.1) hung in cuInit: it gave no answer in 1 s" && has "$out" '/device:CPU:0'

# ---- cuInit fails, and the rest of the machine tells why ----

# refusing CODE STORY
refusing() { machine "$2" && healthy && export CUDA_DOUBLES_FAIL=cuInit=$1; }

refusing 803 "the driver was upgraded, with no reboot"
mv "$lib/libcuda.so.1" "$lib/libcuda.so.580.95" && ln -s libcuda.so.580.95 "$lib/libcuda.so.1"
module 580.65.06 nvidiactl nvidia-uvm
diagnosis fails module-mismatch && says 'release 580.95' 'module is 580.65.06' Reboot

refusing 999 "one device file is missing"
module 580.65.06 nvidiactl && diagnosis fails no-uvm && says 'nvidia-modprobe -c 0 -u'

refusing 999 "the machine has woken from sleep"
module 580.65.06 nvidiactl nvidia-uvm && diagnosis fails stuck-after-sleep && says 'rmmod nvidia_uvm'

refusing 100 "the module is not loaded"
card 2204 && put "$m/sys/firmware/efi/efivars/SecureBoot-8be4" '\6\0\0\0\0' && diagnosis fails no-module
story="Secure Boot refuses the module"
put "$m/sys/firmware/efi/efivars/SecureBoot-8be4" '\x06\x00\x00\x00\x01' && diagnosis fails secure-boot

refusing 100 "nouveau has the GPU"
card 2204 nouveau && diagnosis fails other-kernel-driver && says 'blacklist nouveau'

refusing 100 "a virtual machine has the GPU"
card 2204 vfio-pci && diagnosis fails passed-through

refusing 100 "the module has made no device files"
card 2204 nvidia && module 580.65.06 && diagnosis fails no-nodes

refusing 805 "the MPS daemon is gone"
diagnosis fails mps

refusing 100 "a Blackwell GPU has the proprietary module"
card 2b85 nvidia && module 580.65.06 nvidiactl nvidia-uvm && diagnosis fails needs-open-module
put "$m/proc/driver/nvidia/version" 'NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06\n'
diagnosis fails no-device

refusing 100 "the user may not open the device"
module 580.65.06 nvidiactl nvidia-uvm && chmod 000 "$m/dev/nvidiactl"
((EUID)) || runner=(setpriv --bounding-set=-dac_override --inh-caps=-dac_override)
if "${runner[@]}" test ! -w "$m/dev/nvidiactl" && "${runner[@]}" runnel version >/dev/null; then
    diagnosis fails node-denied && says 'mode 0000' 'usermod -aG'
else
    echo "SKIPPED: a device that may not be opened, as root cannot give up its rights here"
fi

refusing 100 "a running container has lost its devices"
container && module 580.65.06 nvidiactl nvidia-uvm && fake "$m/forbid.so" -DFORBID_DEVICES
runner=(env "LD_PRELOAD=$m/forbid.so" "ASAN_OPTIONS=$asan:verify_asan_link_order=0")
diagnosis fails node-revoked && says 'Recreate the container'

refusing 802 "Fabric Manager is not running"
module 580.65.06 nvidiactl && diagnosis fails fabric-manager && says "driver's release, 580.65.06"

story="a GeForce card has no NVSwitch"
card 1c82 nvidia && diagnosis fails not-ready && lacks "$said" 'Fabric Manager'
story="an H100 in a virtual machine is not shown its switches"
card 2330 && diagnosis fails fabric-manager
story="the switches are there"
card 2324 && put "$m/dev/nvidia-nvswitch0" && diagnosis fails fabric-manager

refusing 3 "heterogeneous memory management fails"
card 26b9 nvidia && module 580.95.05 nvidiactl nvidia-uvm
put "$m/sys/module/nvidia_uvm/parameters/uvm_disable_hmm" 'N\n'
diagnosis fails hmm && says uvm_disable_hmm=1 && lacks "$said" fork
put "$m/sys/module/nvidia_uvm/parameters/uvm_disable_hmm" 'Y\n' && diagnosis fails not-initialized

refusing 100 "a Pascal card meets the open modules"
card 1d01 && diagnosis fails no-module
put "$m/etc/nvidia/kernel.conf" '# MODULE_VARIANT=kernel-open\nMODULE_VARIANT=kernel\n' && diagnosis fails no-module
put "$m/etc/nvidia/kernel.conf" 'MODULE_VARIANT=kernel-open\n'
diagnosis fails needs-proprietary-module && has "$out" '"severity": "error"'
story="a Pascal card meets a driver that has dropped it"
mv "$lib/libcuda.so.1" "$lib/libcuda.so.595.58.03" && ln -s libcuda.so.595.58.03 "$lib/libcuda.so.1"
diagnosis fails needs-legacy-driver && says '580 legacy branch'
story="that driver supports Turing, and none that runnel can use supports Kepler"
card 1e04 && diagnosis fails no-module
card 1287 && diagnosis fails obsolete-gpu

refusing 2 "the address sanitizer is active"
diagnosis fails shadow-gap && says protect_shadow_gap=0
ASAN_OPTIONS=$asan:protect_shadow_gap=0 diagnosis fails driver-fails

refusing 500 "a container on WSL lacks a part of the driver"
wsl && container && diagnosis fails wsl-container && says libnvdxgdmal.so.1

# ---- Which GPUs there are ----

machine "a mask hides every GPU"
healthy && export CUDA_DOUBLES_GPUS=2
for mask in -1 ''; do
    CUDA_VISIBLE_DEVICES=$mask diagnosis fails mask-hides-all && says 'the driver finds 2'
done
story="a mask names a GPU that is not there"
CUDA_VISIBLE_DEVICES=2 diagnosis fails mask-out-of-range && says 'has 2, numbered from 0'
CUDA_VISIBLE_DEVICES=1 all_work '' && says 'shows 1 of 2'

machine "CUDA and nvidia-smi number the GPUs differently"
toolkit 13 && cudnn 13 && fake_driver "$lib" -DBUS_REVERSED
CUDA_DOUBLES_GPUS=2 all_work '' && says '/device:GPU:1 is at 0000:08:00.0' CUDA_DEVICE_ORDER=PCI_BUS_ID

machine "another process holds the first GPU"
toolkit 13 && cudnn 13 && fake_driver "$lib" -DFIRST_GPU_HELD
CUDA_DOUBLES_GPUS=2 all_work gpu-busy && says '/device:GPU:0 is in exclusive mode' '/device:GPU:1 is free'
diagnosis fails gpu-busy

machine "the GPU is below the least compute capability"
healthy 11.2 && CUDA_DOUBLES_CAPABILITY=35 diagnosis fails gpu-too-old
says 'compute capability 3.5, and 5.0 is needed'

machine "MIG splits the GPU"
healthy && mkdir -p "$m"/proc/driver/nvidia/capabilities/gpu0/mig/gi{1,2,3}
all_work '' && says 'MIG is on, with 3 instances'
