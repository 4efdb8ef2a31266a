/* Every kind of fact and every field that the doctor knows, listed once. C code uses the enums, so
 * the compiler catches a misspelling. The rules use the same names as text, and doctor_field_named
 * catches it there. */
#ifndef CLI_COMMANDS_DOCTOR_NAMES_H
#define CLI_COMMANDS_DOCTOR_NAMES_H

#include "cli/common.h"

/* clang-format off */
#define DOCTOR_KINDS(X)                                                       \
    X(machine)   /* the one fact about the machine as a whole */              \
    X(card)      /* an NVIDIA GPU on the PCI bus */                           \
    X(node)      /* a device file in /dev */                                  \
    X(variable)  /* an environment variable */                                \
    X(entry)     /* a folder in a search path */                              \
    X(toolkit)   /* an installation of CUDA */                                \
    X(library)   /* one of doctor_families */                                 \
    X(file)      /* a file that a search found */                             \
    X(copy)      /* a file that is a copy of a library */                     \
    X(want)      /* a file that --want asks about */                          \
    X(device)    /* a device that a session lists */                          \
    X(op)        /* where one kind of work runs */                            \
    X(warning)   /* a GPU that a session skipped, or that a library lacks */  \
    X(step)      /* what a probe is about to do */                            \
    X(load)      /* the result of loading one file */                         \
    X(start)     /* the failure of cuInit in a driver that was rejected */    \
    X(done)      /* the end of a probe's report */                            \
    X(crash)     /* a probe that died or hung */                              \
    X(match)     /* a rule that matched a fact */                             \
    X(finding)   /* a match, once they are sorted by severity */

/* A field that several kinds of fact have is listed once, in the first group that has it. */
#define DOCTOR_FIELDS(X)                                                                           \
    /* Files */                                                                                    \
    X(path) X(real_path) X(file) X(folder) X(origin) X(own_name) X(needs) X(neighbours) X(dll)     \
    X(version) X(release) X(on_path) X(loaded) X(flaw) X(really) X(damaged) X(absent)              \
    X(past_legacy)                                                                                 \
    /* The reason for a failure, and the parts that are parsed from it */                          \
    X(reason) X(code) X(symbol) X(undefined) X(part) X(built_for) X(real_version)                  \
    /* The file that is there in place of a missing one */                                         \
    X(other_path) X(other_file) X(other_folder) X(other_version) X(other_flaw) X(other_code)       \
    X(other_really) X(other_system) X(link_name)                                                   \
    /* Libraries and their copies */                                                               \
    X(library) X(title) X(work) X(package) X(pip) X(status) X(kernels) X(loss) X(minor) X(switch)  \
    X(instead) X(instead_version) X(same_name) X(elsewhere) X(absent_altogether) X(stranger)       \
    X(stranger_folder)                                                                             \
    /* Files that --want asks about */                                                             \
    X(wanted_version) X(comes_with) X(stem) X(hidden) X(more) X(near_entry) X(near_variable)       \
    X(near_folder)                                                                                 \
    /* Probes and their crashes */                                                                 \
    X(doing) X(ending) X(hung) X(output) X(unstarted)                                              \
    /* Devices and ops */                                                                          \
    X(name) X(type) X(description) X(pci_bus_id) X(compute_capability) X(processors) X(clock_mhz)  \
    X(memory_bytes) X(memory) X(bandwidth) X(simulated) X(skipped) X(device) X(kernel) X(error)    \
    /* Entries of search paths */                                                                  \
    X(variable) X(resolved) X(exists) X(relative) X(of_cuda) X(is_current) X(is_file) X(holds)     \
    X(passed_over) X(better) X(lost) X(told)                                                       \
    /* Variables and toolkits */                                                                   \
    X(value) X(names_toolkit) X(toolkit) X(toolkit_version) X(another_major) X(parent) X(used)     \
    /* Cards and device files */                                                                   \
    X(address) X(id) X(driver) X(needs_open_module) X(access) X(group) X(mode)                     \
    /* The machine: its options, its system and its process */                                     \
    X(system) X(root) X(library_path) X(search_path) X(probed) X(tf32) X(wsl) X(container)         \
    X(jetson) X(musl) X(secure_boot) X(module) X(module_kind) X(control) X(uvm) X(dxg)             \
    X(mig_instances) X(shadow_gap) X(address_limit) X(home) X(home_version) X(mask)                \
    X(mask_is_void) X(masked) X(unmasked) X(hmm) X(open_installed) X(nvswitch) X(newest_card)      \
    /* The machine: summaries of the other facts */                                                \
    X(gpus) X(gpu) X(free_gpu) X(usable) X(cpu_work) X(numbering) X(out_of_bus_order)              \
    X(before_turing) X(driver_cuda) X(cuda) X(has_hardware) X(has_cuda_files) X(has_driver_file)   \
    X(no_gpu) X(no_toolkit) X(too_new) X(older_pip)                                                \
    /* Set by the diagnosis */                                                                     \
    X(rank) X(severity) X(cause) X(fix) X(want) X(explained) X(at_fault) X(verdict)

#define DOCTOR_KIND_CONSTANT(name) KIND_##name,
#define DOCTOR_FIELD_CONSTANT(name) FIELD_##name,
typedef enum doctor_kind { DOCTOR_KINDS(DOCTOR_KIND_CONSTANT) DOCTOR_KIND_COUNT } doctor_kind;
typedef enum doctor_field { DOCTOR_FIELDS(DOCTOR_FIELD_CONSTANT) DOCTOR_FIELD_COUNT } doctor_field;
/* clang-format on */

const char *doctor_field_name(doctor_field field);
/* An unknown name is a mistake in the doctor's own tables, so these report it and exit. */
doctor_kind doctor_kind_named(const char *name, size_t length);
doctor_field doctor_field_named(const char *name, size_t length);

#endif
