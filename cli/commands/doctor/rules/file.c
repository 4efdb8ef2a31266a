/* The rules about any library file, and the one that --want asks about. */
#include "cli/commands/doctor/rules/tables.h"

/* clang-format off */

const doctor_rule doctor_file_rules[] = {
    {"crash-hang", FAULT, "hung",
     "{title}[ ({path})] hung {doing}: it gave no answer in {hung}, and the probe was killed.",
     "If nvidia-smi hangs too, reboot. Otherwise reinstall {title}." OR_DISABLE},
    {"crash", FAULT, "ending",
     "{title}[ ({path})] crashed {doing}, with {ending}.[ Its last words: \"{output}\"]",
     "Reinstall {title}, and what it depends on." OR_DISABLE},
    {"dangling-link", FAULT, "flaw~leads nowhere",
     "{path} is a link to a file that does not exist." OUTCOME, REMOVE REINSTALL},
    {"empty-driver", FAULT, "flaw~empty, library=cuda, machine.container",
     "{path} is empty (0 bytes). In a container, that is usually a mount point left by building "
     "the image under the NVIDIA runtime." OUTCOME,
     REMOVE "Do that in the image too, and start the container with --gpus all."},
    {"empty-file", FAULT, "flaw~empty", "{path} is empty (0 bytes)." OUTCOME, REMOVE REINSTALL},
    {"truncated", FAULT, "flaw~truncated",
     "{path} is truncated, as by a download or copy that stopped."
     EITHER(" Loading it would kill the program.", "") OUTCOME,
     REMOVE REINSTALL},
    {"skipped-32-bit", NOTE, "flaw~-bit, instead",
     "Skipped {path}: {flaw}. That is harmless, as {instead} is used.", ""},
    {"wrong-processor", FAULT, "flaw~-bit",
     "{path} cannot be loaded: {flaw}." OUTCOME, "Install the 64-bit build of {title}."},
    {"wrong-processor", FAULT, "flaw~processor",
     "{path} cannot be loaded: {flaw}." OUTCOME,
     "Install the build of {title} for this processor" EITHER(" (see uname -m).", ".")},
    {"unreadable", FAULT, "flaw~cannot be read",
     "{path} cannot be read by this user." OUTCOME,
     EITHER(RUN("sudo chmod a+r {'path}"), "Allow it under Security in the file's Properties.")},
    {"not-a-library", FAULT, "flaw", "{path} cannot be loaded: {flaw}." OUTCOME, REMOVE REINSTALL},
    {"stub", FAULT, "library=cuda, code=34",
     "{path} is the toolkit's stub, which is only for linking: it is not a driver.[ The real "
     "driver is {instead}.]",
     "Take {folder} out of the search path ({origin}). The real {file} comes with NVIDIA's "
     "driver, not with the toolkit."},
    {"renamed", FAULT, "really",
     "{path} has been renamed: it is really {really}[ ({title} {version})]. That is unsafe, as "
     "major versions differ in their functions and data layouts." OUTCOME,
     "Remove it if it is a link or a copy, or else give it back its name. Then install the real "
     "{file}."},
    {"damaged-dependency", FAULT, "damaged",
     "{path} exists, but needs a damaged file, and so was not loaded: {damaged}." OUTCOME,
     "Remove that file, and reinstall the package that it came with."},
    {"musl", FAULT, "machine.musl, status=broken",
     "{path} exists but does not load: this system has musl, and NVIDIA's libraries need glibc.",
     "Use a system or image with glibc, such as Debian or Ubuntu."},
    {"needs-plain-libcuda", FAULT, "absent=libcuda.so, machine.wsl",
     "{path} needs libcuda.so, with no version, which WSL leaves out of the system's cache."
     OUTCOME,
     RUN("export LD_LIBRARY_PATH=/usr/lib/wsl/lib:$LD_LIBRARY_PATH")},
    {"needs-zlibwapi", FAULT, "absent~zlibwapi",
     "{path} exists, but needs {absent}, which was not found. Windows gives error 126 for that "
     "too." OUTCOME,
     "Get zlibwapi.dll from zlib's 64-bit Windows build, and put it in {folder}."},
    {"missing-dependency", FAULT, "absent",
     "{path} exists, but needs {absent}, which was not found." OUTCOME,
     "Install it from the same release, in {folder} or on the search path. To see what is there "
     "instead:" RUN("runnel doctor --want {'absent}")},
    {"mixed-dependency", NOTE, "undefined, !work, status",
     "{path} does not load here: a library that it needs is taken from another install, and lacks "
     "{undefined}.{loss}",
     "For a program that does need it, put {folder} first on LD_LIBRARY_PATH."},
    {"mixed-dependency", FAULT, "undefined",
     "{path} was joined to a library of another version, which lacks {undefined}: {reason}."
     OUTCOME,
     "Reinstall {title} whole, and leave only one release of it on the search path."},
    {0},
};

const doctor_rule doctor_want_rules[] = {
    {"want-folder-above", FAULT, "near_entry",
     "{file} is in {near_folder}, but {near_variable} names {near_entry}, and folders below or "
     "beside that are not searched.",
     "Add {near_folder} to {near_variable}."},
    {"want-off-path", FAULT, "path, !on_path, dll",
     "{file} is in {folder}, which is not on PATH.", RUN("set PATH={folder};%PATH%")},
    {"want-off-path", FAULT, "path, !on_path, !reason",
     "{file}[ (version {version})] is in {folder}, which runnel searches but the system does not.",
     RUN("export LD_LIBRARY_PATH={'folder}:$LD_LIBRARY_PATH")},
    {"want-does-not-load", FAULT, "reason",
     "{path} exists, but does not load: {reason}.", REINSTALL},
    {"want-loads", NOTE, "loaded",
     "{file} loads, from {path}[ (version {version})].[ It hides {hidden}.] If a program still "
     "cannot load it, that program runs with another environment.",
     ""},
    {"want-sound", NOTE, "path",
     "{file} is found at {path}, and is sound; it was not loaded.[ It hides {hidden}.]", ""},
    {"want-driver", FAULT, "library=cuda, dll, !other_path",
     "{file} was not found. It is part of NVIDIA's driver, not of the toolkit.",
     "Install the driver for Windows from NVIDIA. It puts the file in System32."},
    {"want-driver", FAULT, "library=cuda, !other_system, !other_path",
     "{file} was not found. It is part of NVIDIA's driver, not of the toolkit.", INSTALL_DRIVER},
    {"want-only-stub", FAULT, "library=cuda, other_code=34",
     "{file} was not found: {other_path} is only the toolkit's stub for linking.", INSTALL_DRIVER},
    {"want-other-system", FAULT, "other_system",
     "{file} was not found. There is {other_path}[ (version {other_version})], but that is for "
     "another operating system: Windows loads .dll files, and Linux .so files.",
     "Run this on the machine where the program fails, and install {file} there[; it comes with "
     "CUDA {comes_with}]. " NO_RENAMING},
    {"want-no-link", FAULT, "link_name, !other_flaw",
     "{file} was not found, but {other_path} is that library under another name.",
     LINK_AS("file")},
    {"want-other-version", FAULT, "other_path",
     "{file} was not found. There is {other_path}[ (version {other_version})] instead[, which is "
     "really {other_really}][, and the program was built for version {wanted_version}].[ Also "
     "there: {more}.]",
     "Install {title}[ {wanted_version}][, which comes with CUDA {comes_with}], or a build of the "
     "program for the version that you have. " NO_RENAMING},
    {"want-missing", FAULT, "",
     "{file} was not found[ in library_path ({machine.library_path})], nor any other version of "
     "it.",
     "Install {title}[ {wanted_version}][, which comes with CUDA {comes_with}], and put its "
     "folder on the search path."},
    {0},
};

/* clang-format on */
