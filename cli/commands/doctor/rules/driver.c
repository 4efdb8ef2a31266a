/* The rules about the driver, the kernel and the GPUs. */
#include <stdlib.h>

#include "cli/commands/doctor/rules/tables.h"

#define KERNEL_LOG RUN("sudo dmesg | grep -i nvrm")

/* clang-format off */

const doctor_rule doctor_driver_rules[] = {
    {"old-driver", FAULT, "reason~too old",
     "The driver[ {release}] at {path} is too old: it supports CUDA {version}, and at least CUDA "
     "11 is needed." OUTCOME,
     "Release 450 is the oldest that will do. " INSTALL_DRIVER},
    {"driver-lacks-symbol", FAULT, "symbol",
     "{path} lacks the symbol {symbol}, which every driver for CUDA 11 or later has: the driver's "
     "file has been replaced, or is not NVIDIA's." OUTCOME,
     "Remove it if another program put it there, and reinstall NVIDIA's driver."},
    {"compat-driver", FAULT, "code=804, path~/compat",
     "{path} is a forward-compatibility driver, which only data-centre GPUs take (error 804).[ It "
     "hides the host's driver, {instead}.]",
     "Take {folder} out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, or update the host's driver."},
    {"driver-hides-host", FAULT, "code=803|804, instead",
     "{path}[ (release {release})] does not match the kernel module[ {machine.module}], and hides "
     "the driver that does, {instead}. runnel passes over it; other programs get error {code}.",
     "Take {folder} out of the search path, or:" REMOVE RUN("sudo ldconfig")},
    {"linux-driver-in-wsl", FAULT,
     "code=100, machine.wsl, !path~/wsl/, !machine.container, !machine.masked",
     "{path} is a Linux driver, which finds no GPU on WSL, and it hides WSL's own, "
     "/usr/lib/wsl/lib/libcuda.so.1.",
     "Uninstall the Linux driver:" RUN("sudo apt purge 'nvidia-driver-*' 'libnvidia-compute-*'")},
    {"wsl-container", FAULT, "code=500, machine.wsl, machine.container",
     "The driver cannot start in this container on WSL (error 500): from release 555 it needs "
     "libnvdxgdmal.so.1, which older container toolkits do not pass in.",
     "Update to NVIDIA Container Toolkit 1.14.4 or Docker Desktop 4.31, or later."},
    {"module-mismatch", FAULT,
     "code=100|803|804|999, release, machine.module, !release={machine.module}",
     "The driver's library is release {release} ({path}), but the running kernel module is "
     "{machine.module}.",
     "Reboot to finish the driver's upgrade. If they still differ, reinstall the driver."},
    {"module-mismatch", FAULT, "code=803|804",
     "{path} does not match the running kernel module[, {machine.module}] (error {code}).",
     "Reboot to finish the driver's upgrade. In a container, remove the image's own libcuda."},
    {"passed-through", FAULT, "code=100|999, !machine.module, card.driver=vfio-pci",
     "The GPU at {card.address} is bound to vfio-pci, which keeps it for a virtual machine.",
     "Take {card.id} out of vfio-pci's ids, in /etc/modprobe.d or the kernel's command line, and "
     "reboot."},
    {"obsolete-gpu", FAULT, "code=100|999, machine.newest_card=obsolete",
     "The GPU at {card.address} ({card.id}) is older than Maxwell. Drivers after the branch 470 "
     "ignore it, and runnel needs compute capability 5.0.",
     "No library or driver mends that. Use a newer GPU, or the CPU."},
    {"needs-legacy-driver", FAULT, "code=100|999, machine.newest_card=legacy, past_legacy",
     "The GPU at {card.address} ({card.id}) is Maxwell, Pascal or Volta, and the driver {release} "
     "ignores it. The legacy branch 580 is the last that supports it.",
     "Replace the driver with a release of the 580 legacy branch, with the proprietary kernel "
     "module, and reboot."},
    {"needs-proprietary-module", FAULT,
     "code=100|999, machine.newest_card=legacy, machine.open_installed",
     "The GPU at {card.address} ({card.id}) is older than Turing, which the open kernel modules "
     "do not support. It needs the proprietary ones.",
     "Replace them with the proprietary kernel module, of release 580 or earlier, and reboot."},
    {"other-kernel-driver", FAULT,
     "code=100|999, !machine.module, card.driver, !card.driver=nvidia",
     "The driver's library is installed, but the GPU at {card.address} is bound to {card.driver}, "
     "not to the nvidia kernel module.",
     "Keep {card.driver} away from it, and reboot:"
     RUN("echo blacklist {'card.driver} | sudo tee /etc/modprobe.d/free-the-gpu.conf")
     RUN("sudo update-initramfs -u")},
    {"secure-boot", FAULT, "code=100|999, !machine.module, card.id, machine.secure_boot",
     "There is a GPU at {card.address}, but the nvidia kernel module is not loaded. Secure Boot "
     "is on, and refuses a module whose signing key is not enrolled.",
     "Turn Secure Boot off, or enrol the key and reboot. On Ubuntu:"
     RUN("sudo mokutil --import /var/lib/shim-signed/mok/MOK.der")},
    {"no-module", FAULT, "code=100|999, !machine.module, card.id",
     "There is a GPU at {card.address} and the driver's library is installed, but the nvidia "
     "kernel module is not loaded.",
     RUN("sudo modprobe nvidia")
     "If that fails, reinstall the driver for this kernel[, {machine.kernel}]."},
    {"needs-open-module", FAULT,
     "code=100, card.needs_open_module, machine.module_kind=proprietary",
     "The GPU at {card.address} ({card.id}) is Blackwell or later, and needs the open kernel "
     "modules. The proprietary ones are loaded.",
     "Install the open ones, and reboot. From NVIDIA's repository:"
     RUN("sudo apt install nvidia-open")},
    {"node-denied", FAULT, "code, machine.control=denied",
     "/dev/nvidiactl has mode {node.mode} and group {node.group}, and this user may not open it.",
     RUN("sudo usermod -aG {'node.group} $USER") "Then log in again."},
    {"node-revoked", FAULT, "code, machine.control=forbidden",
     "/dev/nvidiactl exists, but its cgroup forbids this process to open it. A reload of systemd "
     "does that to a running container.",
     "Recreate the container, with --device /dev/nvidiactl --device /dev/nvidia0 --device "
     "/dev/nvidia-uvm."},
    {"no-nodes", FAULT, "code=100|999, machine.module, machine.control=absent",
     "The kernel module is loaded, but /dev/nvidiactl does not exist.",
     RUN("sudo nvidia-modprobe -c 0 -u") "For a container, start it with --gpus all."},
    {"no-uvm", FAULT, "code=999, machine.control=ok, machine.uvm=absent",
     "/dev/nvidia-uvm does not exist, and CUDA cannot start without it (error 999).",
     "On the host:" RUN("sudo nvidia-modprobe -c 0 -u")
     "For a container, pass /dev/nvidia-uvm in."},
    {"stuck-after-sleep", FAULT, "code=999, machine.uvm=ok",
     "The driver fails with error 999, though its module and device files are in order. That is "
     "usual after the machine has been suspended while a CUDA program ran.",
     "Stop the GPU's programs, then:" RUN("sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm")},
    {"hmm", FAULT, "code=3, machine.hmm",
     "The driver cannot start (error 3), and its module nvidia_uvm has heterogeneous memory "
     "management on. On some kernels that fails in just this way, though nvidia-smi works.",
     "Turn it off, and reboot:"
     RUN("echo options nvidia_uvm uvm_disable_hmm=1 | sudo tee /etc/modprobe.d/uvm-no-hmm.conf")},
    {"not-initialized", FAULT, "code=3",
     "The driver {path} cannot start (error 3), even in a fresh process." OUTCOME,
     "See what its kernel modules report, and then reboot:" KERNEL_LOG},
    {"not-ready", FAULT, "code=802, card.id, !machine.nvswitch",
     "The driver reports that the system is not ready (error 802), though the GPU at "
     "{card.address} ({card.id}) has no NVSwitch to wait for.",
     "See what its kernel modules report:" KERNEL_LOG
     "Then reboot, and if it still fails, try another release of the driver."},
    {"fabric-manager", FAULT, "code=802",
     "The system is not ready (error 802). A machine with NVSwitch needs Fabric Manager running, "
     "at exactly the driver's release[, {machine.module}].",
     "Install that release of nvidia-fabricmanager, then:"
     RUN("sudo systemctl enable --now nvidia-fabricmanager")
     "If a virtual machine is not shown the switches, it must run on the host."},
    {"address-limit", FAULT, "code=2, machine.address_limit",
     "The driver cannot reserve its addresses (error 2) under this shell's limit of "
     "{machine.address_limit}.",
     RUN("ulimit -v unlimited")},
    {"shadow-gap", FAULT, "code=2, machine.shadow_gap",
     "The driver cannot reserve its addresses (error 2), as AddressSanitizer guards them.",
     RUN("export ASAN_OPTIONS=protect_shadow_gap=0")},
    {"mps", FAULT, "code=805",
     "The driver cannot reach the MPS daemon (error 805).",
     "Unset CUDA_MPS_PIPE_DIRECTORY, or start it:" RUN("nvidia-cuda-mps-control -d")},
    {"masked", QUIET, "code=100, machine.masked", "", ""},
    {"no-device", FAULT, "code=100",
     "The driver {path} loads, but finds no GPU (CUDA_ERROR_NO_DEVICE)[ with {machine.mask}]."
     OUTCOME,
     "See whether nvidia-smi -L lists one. If not, look at:" KERNEL_LOG},
    {"driver-fails", FAULT, "status=broken",
     "The driver {path} does not start: {reason}." OUTCOME,
     "Reboot. If it still fails, reinstall NVIDIA's driver."},
    {0},
};

/* On Windows, a driver's error codes have other causes than on Linux. */
const doctor_rule doctor_windows_driver_rules[] = {
    {"masked", QUIET, "code=100, machine.masked", "", ""},
    {"no-device", FAULT, "code=100",
     "The driver {path} loads, but finds no GPU (CUDA_ERROR_NO_DEVICE)[ with {machine.mask}].",
     "See whether nvidia-smi -L lists one. If not, look for a disabled or failing display adapter "
     "in Device Manager."},
    {"driver-fails", FAULT, "",
     "The driver {path} does not start: {reason}." OUTCOME,
     "Reboot. If it still fails, reinstall NVIDIA's driver."},
    {0},
};

const doctor_rule doctor_device_rules[] = {
    {"gpu-too-old", FAULT, "reason~is too old",
     "runnel passes over {reason}.",
     "No library or driver mends that. Use a newer GPU, or the CPU."},
    {"gpu-skipped", FAULT, "skipped",
     "runnel passes over {reason}.", "See what nvidia-smi says of it."},
    {"gpu-busy", FAULT, "code=46, name",
     "{name} is in exclusive mode, and another process holds it (error 46).[ {machine.free_gpu} "
     "is free.]",
     "End that process, which nvidia-smi lists, or share the GPU:"
     RUN(EITHER("sudo ", "") "nvidia-smi -c DEFAULT")},
    {"gpu-refuses", FAULT, "name",
     "{name} cannot be used: {reason}.",
     "See in nvidia-smi whether other programs fill it. If not, reboot."},
    {"no-context", QUIET, "reason~cuDevicePrimaryCtxRetain", "", ""},
    {"gpu-lacks-library", WARNING, "",
     "{reason}.", "Install a release of it that serves every GPU, or pin those ops to another."},
    {0},
};

const doctor_rule doctor_mask_rules[] = {
    {"mask-out-of-range", FAULT, "machine.masked, machine.unmasked, !machine.mask_is_void",
     "{machine.mask} names no GPU of this machine, which has {machine.unmasked}, numbered from 0.",
     "Use a number that exists, or:" UNMASK},
    {"mask-hides-all", FAULT, "machine.masked",
     "{machine.mask} hides every GPU[; without it the driver finds {machine.unmasked}].",
     UNMASK},
    {"mask-hides-some", NOTE, "machine.unmasked",
     "{machine.mask} shows {machine.gpus} of {machine.unmasked} GPUs.", ""},
    {0},
};

/* clang-format on */
