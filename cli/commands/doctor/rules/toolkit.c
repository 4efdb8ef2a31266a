/* The rules about the toolkit's libraries, and the paths and variables that lead to them. */
#include <stdlib.h>

#include "cli/commands/doctor/rules/tables.h"

/* clang-format off */

#define WHERE_IT_IS_SET \
    EITHER("where your shell's start-up files set it.", \
           "under Environment Variables in Windows' System Properties.")

const doctor_rule doctor_failure_rules[] = {
    {"told-of-all", QUIET, "built_for, !minor", "", ""},
    {"too-new-for-driver", WARNING, "built_for",
     "{path} is built for CUDA {built_for}, and the driver supports only up to CUDA "
     "{machine.driver_cuda}." OUTCOME,
     "To use it, update NVIDIA's driver to one for CUDA {built_for}."},
    {"cudnn-dropped-gpu", FAULT, "library=cudnn, reason~needs compute capability",
     "cuDNN {version} ({path}) no longer supports this GPU: {reason}." OUTCOME,
     "Use cuDNN 9.10 for CUDA 12, the last that does:"
     RUN("pip install \"nvidia-cudnn-cu12<9.11\"")},
    {"toolkit-dropped-gpu", FAULT, "reason~compute capability",
     "{title} {version} ({path}) no longer supports this GPU: {reason}." OUTCOME,
     "Install it from CUDA {machine.cuda}. " INSTALL(" {pip}")},
    {"incomplete", FAULT, "part",
     "{title} in {folder} is incomplete: {part} is missing." OUTCOME,
     "Copy all of its files into that folder, not only {file}. " REINSTALL},
    {"damaged-part", FAULT, "reason~it needs /",
     "{path} cannot be used: {reason}." OUTCOME, REINSTALL},
    {"mixed-cudnn", FAULT, "library=cudnn, reason~VERSION_MISMATCH",
     "The files of cuDNN {version} in {folder} are of more than one release." OUTCOME,
     "Remove every " EITHER("lib", "") "cudnn* from that folder. " REINSTALL},
    {"no-builtins", FAULT, "library=nvrtc, reason~BUILTIN",
     "NVRTC {version} ({path}) loads, but cannot compile: "
     EITHER("libnvrtc-builtins.so.{version}", "its nvrtc-builtins64_*.dll") " is not beside it." OUTCOME,
     "Put that file in {folder}, under that name. " REINSTALL},
    {"no-ptx-compiler", FAULT, "library=nvrtc, code=221",
     "The driver's PTX compiler, libnvidia-ptxjitcompiler.so.1, is missing (error 221)." OUTCOME,
     "Install the driver's package that has it, and put its folder on LD_LIBRARY_PATH."},
    {"ptx-too-new", FAULT, "library=nvrtc, code=222",
     "NVRTC {version} writes PTX that a driver for CUDA {machine.driver_cuda} cannot read (error "
     "222)." OUTCOME,
     "Update NVIDIA's driver to one for CUDA {version} or later."},
    {"no-context", QUIET, "reason~cuDevicePrimaryCtxRetain", "", ""},
    {"gpu-memory", FAULT,
     "reason~iB free, !reason~GiB free, !reason~TiB free, !reason~wrong answer",
     "{title} cannot start, and the GPU's memory is nearly full: {reason}." OUTCOME,
     "End the program that holds it, which nvidia-smi lists. TensorFlow takes it all unless told:"
     RUN(EXPORT "TF_FORCE_GPU_ALLOW_GROWTH=true")},
    {"lacks-symbol", FAULT, "symbol",
     "{path} lacks the symbol {symbol}: it is too old, or is not the real {title}." OUTCOME,
     REINSTALL},
    {"broken", FAULT, "", "{path} does not work: {reason}." OUTCOME, REINSTALL},
    {0},
};

const doctor_rule doctor_no_toolkit_rules[] = {
    {"no-toolkit", FAULT, "no_toolkit, driver_cuda",
     "The driver opens, but these are missing[ from library_path ({library_path})]: {absent}. "
     "They are a separate install: nvidia-smi's \"CUDA Version: {driver_cuda}\" is only the "
     "newest CUDA that the driver supports.",
     INSTALL("{pip}")
     "If you have them, put their " EITHER("lib64", "bin") " folder on {search_path}."},
    {"no-toolkit", FAULT, "no_toolkit, !no_gpu",
     "These are missing[ from library_path ({library_path})]: {absent}. They do not come with the "
     "driver.",
     INSTALL("{pip}")},
    {0},
};

const doctor_rule doctor_library_rules[] = {
    {"disabled", NOTE, "status=disabled, library=openblas",
     "OpenBLAS is not used: {reason}.", ""},
    {"disabled", WARNING, "status=disabled",
     "{title} is disabled by the option 'disable'.{loss}",
     "Take {library} out of --disable or RUNNEL_DISABLE."},
    {"mixed-installs", WARNING, "stranger",
     "{title} is {path}, but LD_LIBRARY_PATH offers it {stranger}, of another install. runnel "
     "loads the parts beside it; other programs get the mixture, and fail with undefined symbols "
     "or a version mismatch.",
     "Take {stranger_folder} out of LD_LIBRARY_PATH."},
    {"old-openblas-kernels", NOTE, "kernels=Katmai|Prescott|Core2|Nehalem, device.description~AVX",
     "OpenBLAS {version} does not know this processor, and chose its slow {kernels} kernels.",
     "Update OpenBLAS, or:" RUN(EXPORT "OPENBLAS_CORETYPE=Haswell")},
    {"in-order", QUIET, "!status=missing", "", ""},
    {"no-openblas", NOTE, "library=openblas",
     "OpenBLAS was not found, so runnel's own kernels do its work.",
     "To have it:"
     RUN(EITHER("sudo apt install libopenblas0", "conda install -c conda-forge libopenblas"))},
    {"told-of-entry", QUIET, "elsewhere", "", ""},
    {"nothing-to-use", QUIET, "library=cuda, machine.no_gpu", "", ""},
    {"driver-outside-system32", FAULT,
     "library=cuda, other_path, machine.system=windows, !machine.library_path",
     "There is no driver in System32. {other_path} is a stray copy, which runnel never loads.",
     DELETE_FILE("other_path") INSTALL_DRIVER},
    {"only-stub", FAULT, "library=cuda, other_code=34",
     "There is no driver: {other_path} is only the toolkit's stub for linking.",
     "Do not link it to libcuda.so.1. " INSTALL_DRIVER},
    {"dangling-link", FAULT, "link_name, other_flaw~leads nowhere",
     "{other_path} is a link to a file that does not exist.{loss}",
     DELETE_FILE("other_path") REINSTALL},
    {"no-link", FAULT, "link_name, !other_flaw",
     "{title} is there as {other_path}, but not under the name that programs ask for, "
     "{link_name}.{loss}",
     LINK_AS("link_name")},
    {"other-version", FAULT, "other_version, !library=cuda",
     "{title} is of the wrong version: there is {other_path} (version {other_version}), but "
     "{reason}.{loss}",
     "Install one of those. " INSTALL(" {pip}") NO_RENAMING},
    {"nothing-to-use", QUIET, "machine.no_gpu, !machine.has_cuda_files", "", ""},
    {"musl", FAULT, "library=cuda, machine.musl",
     "There is no driver, and none would load: this system has musl, and NVIDIA's libraries need "
     "glibc.",
     "Use a system or image with glibc, such as Debian or Ubuntu."},
    {"driver-not-in-library-path", FAULT, "library=cuda, machine.library_path",
     "There is {reason}, and with that option runnel looks nowhere else.",
     "Add the driver's folder to it (" EITHER("see: ldconfig -p | grep libcuda", "System32") "), or "
     "leave the option out."},
    {"container-without-driver", FAULT, "library=cuda, machine.container",
     "The machine has an NVIDIA GPU, but this container was given no driver (libcuda.so.1).",
     "Start it with 'docker run --gpus all'. The host needs the NVIDIA Container Toolkit, and "
     "NVIDIA_DRIVER_CAPABILITIES must include compute."},
    {"no-driver-in-wsl", FAULT, "library=cuda, machine.wsl",
     "WSL has no NVIDIA driver in /usr/lib/wsl/lib.",
     "Install the driver in Windows, not in Linux, then run there:" RUN("wsl --shutdown")},
    {"no-driver", FAULT, "library=cuda, machine.newest_card=legacy",
     "NVIDIA's driver is not installed for the GPU at {card.address}, which is older than Turing"
     "[, and is bound to {card.driver}][: there is {reason}].",
     "Install a release of the 580 legacy branch, with the proprietary kernel module, and reboot."},
    {"no-driver", FAULT, "library=cuda",
     "NVIDIA's driver is not installed[ for the GPU at {card.address}][, which is bound to "
     "{card.driver}][: there is {reason}].",
     INSTALL_DRIVER},
    {"told-of-all", QUIET, "machine.no_toolkit, !machine.no_gpu", "", ""},
    {"no-cudnn", FAULT, "library=cudnn",
     "cuDNN is missing[: there is {reason}]. It is not part of the CUDA toolkit[ in "
     "{machine.toolkit}], but a separate download.{loss}",
     INSTALL(" {pip}")
     "If you have it, put its " EITHER("lib", "bin") " folder on {machine.search_path}."},
    {"missing", FAULT, "",
     "{title} is missing[: there is {reason}].{loss}",
     INSTALL(" {pip}") "If you have it, put its folder on {machine.search_path}."},
    {0},
};

const doctor_rule doctor_entry_rules[] = {
    {"told-of-want", QUIET, "told, !lost", "", ""},
    {"current-folder", FAULT, "lost, passed_over, is_current",
     "{variable} names the current folder as '{folder}', which runnel never searches. So these "
     "are not found: {lost}.",
     "Use its full path, {resolved}."},
    {"relative-folder", FAULT, "lost, passed_over",
     "{variable} has the relative folder {folder}, which runnel passes over. So these are not "
     "found: {lost}.",
     "Use its full path, {resolved}."},
    {"file-for-folder", FAULT, "lost, is_file",
     "{variable} names {folder}, which is a file, not a folder. So these are not found: {lost}.",
     "In {variable}, use {better} instead."},
    {"folder-above", FAULT, "lost",
     "{variable} names {folder}, but the libraries are in {better}. So these are not found: "
     "{lost}.",
     "In {variable}, use {better} instead."},
    {"folder-above", WARNING, "better",
     "{variable} names {folder}, which holds no CUDA library: they are in {better}.",
     "In {variable}, use {better} in place of {folder}."},
    {"no-such-folder", WARNING, "!exists, variable=library_path",
     "library_path names {folder}, which is not a folder.",
     "Name the folder that holds the libraries."},
    {"leftover-folder", WARNING, "!exists, of_cuda",
     "{variable} names {folder}, which does not exist: a leftover of an earlier install?",
     "Take it out of {variable}, " WHERE_IT_IS_SET},
    {"current-folder", WARNING, "holds, is_current, relative",
     "{variable} names the current folder as '{folder}', which runnel never searches.",
     "Use its full path, {resolved}."},
    {"relative-folder", WARNING, "holds, relative, !variable=library_path",
     "{variable} has the relative folder {folder}, which runnel passes over.",
     "Use its full path, {resolved}."},
    {"stubs-on-path", NOTE, "holds, folder~/stubs",
     "{variable} names {folder}, whose files are only for linking.", "Take it out of {variable}."},
    {0},
};

const doctor_rule doctor_variable_rules[] = {
    {"leftover-variable", WARNING, "!exists",
     "{name} names {value}, which does not exist: a leftover of an earlier install?",
     RUN(EITHER("unset {'name}", "set {name}="))
     "Remove it also " WHERE_IT_IS_SET "[ The toolkit in use is {machine.toolkit}.]"},
    {"variable-too-deep", WARNING, "parent",
     "{name} names {value}, but should name the toolkit's own folder, above that.",
     SET_TO("parent")},
    {"variables-disagree", WARNING,
     "name=CUDA_PATH|CUDA_ROOT, toolkit, machine.home, !toolkit={machine.home}",
     "Two toolkits are named: CUDA_HOME is CUDA {machine.home_version} in {machine.home}, and "
     "{name} is CUDA {toolkit_version} in {toolkit}. Programs differ in which they read.",
     "Make both name the one that you use, such as:" SET_TO("machine.home")},
    {"variable-of-other-toolkit", WARNING,
     "another_major, !machine.library_path, !value=/usr/local/cuda",
     "{name} names CUDA {toolkit_version} in {toolkit}, but the libraries in use are those of "
     "CUDA {machine.toolkit_version} in {machine.toolkit}: it may be a leftover.",
     "If you no longer use that toolkit, unset {name}. Otherwise give runnel its folder with "
     "--library-path."},
    {0},
};

/* clang-format on */
