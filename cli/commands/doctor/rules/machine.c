/* The verdicts, the rules about the machine as a whole, and the order of all the tables. */
#include "cli/commands/doctor/rules/tables.h"

/* clang-format off */

const doctor_rule doctor_verdicts[] = {
    {"mac", NO_GPU, "system=macos", "No GPU is to be had here: there is no CUDA for a Mac.", ""},
    {"no-gpu", NO_GPU, "no_gpu",
     "No GPU is to be had here: no NVIDIA hardware and no driver file were found.", ""},
    {"files-only", NOTE, "!probed",
     "Only files were examined: whether the GPU works shows on {system} itself.", ""},
    {"no-hardware", FAULT, "!gpus, !has_hardware, driver, !driver_cuda",
     "The GPU cannot be used, so everything runs on the CPU. No NVIDIA hardware was seen either.",
     ""},
    {"unusable", FAULT, "!usable", "The GPU cannot be used, so everything runs on the CPU.", ""},
    {"partly", WARNING, "cpu_work",
     "The GPU ({gpu}) is used only in part: {cpu_work} run on the CPU.", ""},
    {"works", NOTE, "", "The GPU works: {gpu}.", ""},
    {0},
};

static const doctor_rule absence[] = {
    {"mac", NO_GPU, "system=macos",
     "This is a Mac, and CUDA does not exist for macOS. runnel uses the CPU.",
     "There is nothing to fix. " SIMULATE},
    {"no-gpu-in-container", NO_GPU, "no_gpu, container",
     "No GPU is to be had here: this container shows no NVIDIA hardware, and there is no driver "
     "file (libcuda.so.1)[ in library_path ({library_path})].",
     "If its host has an NVIDIA GPU, start it with 'docker run --gpus all'. " SIMULATE},
    {"no-gpu-in-wsl", NO_GPU, "no_gpu, wsl",
     "No GPU is to be had here: WSL shows no GPU (/dev/dxg), and has no driver file in "
     "/usr/lib/wsl/lib.",
     "If Windows has an NVIDIA GPU, install its driver there, and use WSL 2. " SIMULATE},
    {"no-gpu", NO_GPU, "no_gpu",
     "No GPU is to be had here: no NVIDIA hardware was seen, and there is no driver file[ in "
     "library_path ({library_path})].",
     "runnel uses the CPU, and no library will change that. " SIMULATE},
    {0},
};

static const doctor_rule mac_blas[] = {
    {"accelerate", NOTE, "path~Accelerate.framework, status=ok",
     "OpenBLAS was not found, so Apple's Accelerate does its work.",
     "To have it:" RUN("brew install openblas")},
    {0},
};

static const doctor_rule old_driver[] = {
    {"driver-too-old-for-toolkit", FAULT, "too_new",
     "The driver is too old for this toolkit: it supports only up to CUDA {driver_cuda}, and these "
     "are built for CUDA {built_for}: {too_new}.",
     "Update NVIDIA's driver to one for CUDA {built_for}, or install the libraries for CUDA {cuda}. "
     INSTALL("{older_pip}")},
    {0},
};

static const doctor_rule shadows[] = {
    {"shadowed", NOTE, "status=shadowed, same_name, !version={instead_version}",
     "{instead}[ (version {instead_version})] hides {path}[ (version {version})]. A program that "
     "searches in another order gets that one.",
     "To use that one, put {folder} first on {machine.search_path}."},
    {0},
};

static const doctor_rule numbering[] = {
    {"mig", NOTE, "mig_instances",
     "MIG is on, with {mig_instances} instances, and a process is given only one of them.",
     "Choose one from nvidia-smi -L, by:" RUN("export CUDA_VISIBLE_DEVICES=MIG-UUID")},
    {"gpu-order", NOTE, "out_of_bus_order, !mask",
     "CUDA numbers the GPUs by speed, and nvidia-smi by their place on the bus: {numbering}.",
     "To make them agree:" RUN(EXPORT "CUDA_DEVICE_ORDER=PCI_BUS_ID")},
    {0},
};

static const doctor_rule mishaps[] = {
    {"no-probe", FAULT, "unstarted",
     "No library could be probed: {unstarted}.", "Mend that, and run this again."},
    {"op-fails", FAULT, "error",
     "Preparing {work} fails: {error}", "Run 'runnel selftest --device GPU:0' for more."},
    {0},
};

#define ON(kind) DOCTOR_KIND_BIT(KIND_##kind)

const doctor_rule_set doctor_rule_sets[] = {
    {ON(machine), "", absence},
    {ON(crash) | ON(op), "", mishaps},
    {ON(variable), "name=CUDA_VISIBLE_DEVICES", doctor_mask_rules},
    {ON(copy) | ON(start) | ON(want), "", doctor_file_rules},
    {ON(copy) | ON(start), "library=cuda, code, machine.system=windows",
     doctor_windows_driver_rules},
    {ON(copy) | ON(start), "library=cuda", doctor_driver_rules},
    {ON(device) | ON(warning), "reason", doctor_device_rules},
    {ON(entry), "", doctor_entry_rules},
    {ON(library), "work, !machine.system=macos", doctor_library_rules},
    {ON(library), "library=openblas, machine.system=macos", mac_blas},
    {ON(machine), "!system=macos", doctor_no_toolkit_rules},
    {ON(machine), "", old_driver},
    {ON(copy), "status=broken", doctor_failure_rules},
    {ON(variable), "names_toolkit", doctor_variable_rules},
    {ON(want), "", doctor_want_rules},
    {ON(copy), "", shadows},
    {ON(machine), "", numbering},
    {0},
};

/* clang-format on */
