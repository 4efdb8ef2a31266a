/* Evidence of the machine as a whole: its bus, kernel and devices, and summaries of the other
 * facts. */
#include <stdlib.h>
#include <string.h>

#include "base/platform/library.h"
#include "cli/commands/doctor/gather.h"
#include "cli/commands/doctor/host.h"
#include "cli/io/files.h"

#ifdef __SANITIZE_ADDRESS__
enum { BUILT_WITH_ASAN = 1 };
#else
enum { BUILT_WITH_ASAN = 0 };
#endif

/* Numbers on the PCI bus. A GPU's id rises with its architecture. */
enum { NVIDIA = 0x10de, DISPLAY_CLASS = 3, NVSWITCH_CLASS = 0x0680 };
enum { FIRST_MAXWELL = 0x1340, FIRST_TURING = 0x1e00, FIRST_BLACKWELL = 0x2900 };

static const char *under_root(const doctor_context *context, const char *folder, const char *name) {
    return doctor_format(context->evidence, "%s%s%s", context->root, folder, name);
}

/* Returns the start of a file, with a space for each NUL, or "" if it cannot be read. */
static const char *contents(const doctor_context *context, const char *folder, const char *name) {
    const char *path = under_root(context, folder, name);
    FILE *file = rn_path_is_file(path) ? fopen(path, "rb") : NULL; /* a pipe would block */
    if (!file)
        return "";
    char bytes[4096];
    size_t length = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    for (size_t i = 0; i < length; i++)
        if (!bytes[i])
            bytes[i] = ' ';
    if (length && bytes[length - 1] == '\n')
        length--;
    return doctor_format(context->evidence, "%.*s", (int)length, bytes);
}

static bool exists(const doctor_context *context, const char *path) {
    return cli_path_exists(under_root(context, path, ""));
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Returns the names in a folder that begin with `start`, sorted, with a NULL after the last. */
static const char **list_folder(const doctor_context *context, const char *folder,
                                const char *start) {
    rn_arena *arena = &context->evidence->arena;
    rn_names all = {0};
    if (rn_folder_names(arena, under_root(context, folder, ""), &all))
        cli_out_of_memory();
    const char **names = cli_require(RN_NEW(arena, const char *, all.count + 1));
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (doctor_starts(all.items[i], start))
            names[count++] = all.items[i];
    rn_free(all.items);
    qsort(names, count, sizeof *names, compare_names);
    return names;
}

static const char *first_named(const doctor_context *context, const char *folder,
                               const char *start) {
    return list_folder(context, folder, start)[0];
}

/* ---- Hardware and kernel ---- */

/* The V100, A100, H100, H200 and B200 in their SXM form sit on boards with NVSwitch, which a
 * virtual machine may not be shown. */
static bool is_behind_nvswitch(long id) {
    static const long ids[] = {0x1db8, 0x20b0, 0x20b2, 0x2330, 0x2335, 0x2901};
    for (size_t i = 0; i < RN_COUNT(ids); i++)
        if (ids[i] == id)
            return true;
    return false;
}

/* A driver starts if it supports any one card, so the newest tells why it does not. */
static void gather_cards(doctor_context *context) {
    long newest = 0;
    bool has_nvswitch = exists(context, "/dev/nvidia-nvswitch0");
    const char **addresses = list_folder(context, "/sys/bus/pci/devices", "");
    for (const char *address; (address = *addresses++);) {
        const char *folder = doctor_format(context->evidence, "/sys/bus/pci/devices/%s/", address);
        if (strtol(contents(context, folder, "vendor"), NULL, 16) != NVIDIA)
            continue;
        long kind = strtol(contents(context, folder, "class"), NULL, 16);
        has_nvswitch |= kind >> 8 == NVSWITCH_CLASS;
        if (kind >> 16 != DISPLAY_CLASS)
            continue;
        long id = strtol(contents(context, folder, "device"), NULL, 16);
        doctor_fact *card = doctor_add(context->evidence, KIND_card);
        doctor_set(card, FIELD_address, address);
        doctor_setf(card, FIELD_id, "%x:%04lx", (unsigned)NVIDIA, (unsigned long)id);
        doctor_set(card, FIELD_driver,
                   rn_path_file_name(
                       doctor_read_link(context->evidence, under_root(context, folder, "driver"))));
        doctor_flag(card, FIELD_needs_open_module, id >= FIRST_BLACKWELL);
        has_nvswitch |= is_behind_nvswitch(id);
        newest = RN_MAX(newest, id);
    }
    doctor_flag(context->machine, FIELD_nvswitch, has_nvswitch);
    if (!newest || newest >= FIRST_TURING)
        return;
    doctor_flag(context->machine, FIELD_before_turing, true);
    doctor_set(context->machine, FIELD_newest_card, newest < FIRST_MAXWELL ? "obsolete" : "legacy");
}

/* A module that refuses the GPU is not loaded, so its kind shows only in what is installed: the
 * setting of NVIDIA's packages, or the names of a distribution's. */
static bool has_open_module_files(const doctor_context *context) {
    static const char *const folders[] = {"/usr/src", "/usr/share/doc", "/var/lib/pacman/local"};
    for (size_t i = 0; i < RN_COUNT(folders); i++)
        for (const char **name = list_folder(context, folders[i], "nvidia"); *name; name++)
            if (strstr(*name, "-open-") || doctor_ends(*name, "-open"))
                return true;
    const char *settings = contents(context, "/etc/nvidia/kernel.conf", ""), *line;
    while ((line = doctor_next_item(context->evidence, &settings, "\n")))
        if (strcmp(line, "MODULE_VARIANT=kernel-open") == 0)
            return true;
    return false;
}

/* Parses a line such as "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06
 * ...". */
static void gather_module(doctor_context *context) {
    const char *text = contents(context, "/proc/driver/nvidia/version", ""), *word;
    const char *line = doctor_format(context->evidence, "%.*s", (int)strcspn(text, "\n"), text);
    if (*line)
        doctor_set(context->machine, FIELD_module_kind,
                   strstr(line, " Open ") ? "open" : "proprietary");
    do
        word = doctor_next_item(context->evidence, &line, " \t");
    while (word && (word[strspn(word, "0123456789.")] || !strchr(word, '.')));
    doctor_set(context->machine, FIELD_module,
               word ? word : contents(context, "/sys/module/nvidia/version", ""));
    doctor_flag(context->machine, FIELD_open_installed,
                doctor_has(context->machine, FIELD_module_kind)
                    ? doctor_is(context->machine, FIELD_module_kind, "open")
                    : has_open_module_files(context));
    doctor_flag(context->machine, FIELD_hmm,
                *contents(context, "/sys/module/nvidia_uvm/parameters/uvm_disable_hmm", "") == 'N');

    /* The variable is four bytes of attributes, and then 1 if it is on. */
    const char *folder = "/sys/firmware/efi/efivars/",
               *name = first_named(context, folder, "SecureBoot-");
    doctor_flag(context->machine, FIELD_secure_boot,
                name && doctor_ends(contents(context, folder, name), "\1"));
}

static void gather_nodes(doctor_context *context) {
    static const char *const paths[] = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/dxg"};
    static const doctor_field fields[] = {FIELD_control, FIELD_uvm, FIELD_dxg};
    for (size_t i = 0; i < RN_COUNT(paths); i++) {
        doctor_fact *node = doctor_add(context->evidence, KIND_node);
        doctor_set(node, FIELD_path, paths[i]);
        doctor_try_device(under_root(context, paths[i], ""), node);
        doctor_set(context->machine, fields[i], doctor_get(node, FIELD_access));
    }
}

static void gather_mig(doctor_context *context) {
    const char *folder = "/proc/driver/nvidia/capabilities";
    int count = 0;
    for (const char **gpu = list_folder(context, folder, "gpu"); *gpu; gpu++) {
        const char *mig = doctor_format(context->evidence, "%s/%s/mig", folder, *gpu);
        for (const char **instance = list_folder(context, mig, "gi"); *instance; instance++)
            count++;
    }
    if (count)
        doctor_setf(context->machine, FIELD_mig_instances, "%d", count);
}

static void gather_kind(doctor_context *context) {
    doctor_fact *machine = context->machine;
    const char *kernel = contents(context, "/proc/sys/kernel/osrelease", "");
    doctor_set(machine, FIELD_kernel, kernel);
    doctor_flag(machine, FIELD_wsl, strstr(kernel, "icrosoft") != NULL);
    doctor_flag(machine, FIELD_container,
                exists(context, "/.dockerenv") || exists(context, "/run/.containerenv"));
    doctor_flag(machine, FIELD_jetson, exists(context, "/etc/nv_tegra_release"));
    doctor_flag(machine, FIELD_musl,
                first_named(context, "/lib", "ld-musl-") &&
                    (exists(context, "/etc/alpine-release") ||
                     !(first_named(context, "/lib", "ld-linux") ||
                       first_named(context, "/lib64", "ld-linux"))));
}

static void gather_process(doctor_context *context) {
    const char *asan = getenv("ASAN_OPTIONS"), *preload = getenv("LD_PRELOAD");
    bool is_active = BUILT_WITH_ASAN || asan || (preload && strstr(preload, "asan"));
    doctor_flag(context->machine, FIELD_shadow_gap,
                is_active && !(asan && strstr(asan, "protect_shadow_gap=0")));
    if (doctor_host_address_limit())
        doctor_set(context->machine, FIELD_address_limit,
                   rn_bytes_label(doctor_host_address_limit()).text);
}

/* ---- Summaries ---- */

static void summarize_devices(doctor_context *context) {
    doctor_fact *machine = context->machine;
    const char *previous = "";
    DOCTOR_EACH(device, context->evidence->first, KIND_device) {
        if (!doctor_is(device, FIELD_type, "GPU"))
            continue;
        const char *bus = doctor_get(device, FIELD_pci_bus_id);
        if (*bus && strcmp(bus, previous) < 0)
            doctor_flag(machine, FIELD_out_of_bus_order, true);
        previous = bus;
        doctor_append(
            machine, FIELD_numbering,
            doctor_format(context->evidence, "%s is at %s", doctor_get(device, FIELD_name), bus));
        if (!doctor_has(device, FIELD_reason) && !doctor_has(machine, FIELD_free_gpu))
            doctor_set(machine, FIELD_free_gpu, doctor_get(device, FIELD_name));
        if (strcmp(doctor_get(device, FIELD_compute_capability), "7.5") < 0 &&
            doctor_number(device, FIELD_compute_capability) < 10)
            doctor_flag(machine, FIELD_before_turing, true);
    }
    DOCTOR_EACH(op, context->evidence->first, KIND_op) {
        const doctor_fact *device =
            doctor_find(context->evidence, KIND_device, FIELD_name, doctor_get(op, FIELD_device));
        bool on_gpu = doctor_is(device, FIELD_type, "GPU");
        if (on_gpu)
            doctor_set(machine, FIELD_gpu, doctor_get(device, FIELD_description));
        if (on_gpu)
            doctor_flag(machine, FIELD_usable, true);
        else
            doctor_append(machine, FIELD_cpu_work, doctor_get(op, FIELD_work));
    }
}

static void summarize_libraries(doctor_context *context) {
    doctor_fact *machine = context->machine;
    const doctor_fact *driver = doctor_find(context->evidence, KIND_library, FIELD_library, "cuda");
    doctor_set(machine, FIELD_driver, doctor_get(driver, FIELD_path));
    if (doctor_is(driver, FIELD_status, "ok"))
        doctor_set(machine, FIELD_driver_cuda, doctor_get(driver, FIELD_version));
    int absent = 0;
    DOCTOR_EACH(library, context->evidence->first, KIND_library) {
        if (!doctor_has(library, FIELD_work) || !doctor_has(library, FIELD_package) ||
            !doctor_is(library, FIELD_status, "missing") || doctor_has(library, FIELD_other_path) ||
            doctor_has(library, FIELD_elsewhere))
            continue;
        absent += !doctor_is(library, FIELD_library, "nvrtc");
        doctor_flag(library, FIELD_absent_altogether, true);
        doctor_append(machine, FIELD_absent, doctor_get(library, FIELD_title));
    }
    doctor_flag(machine, FIELD_no_toolkit, absent == 3);
    bool has_hardware = doctor_count(context->evidence, KIND_card) ||
                        doctor_has(machine, FIELD_module) || doctor_has(machine, FIELD_jetson) ||
                        doctor_is(machine, FIELD_dxg, "ok");
    doctor_flag(machine, FIELD_has_hardware, has_hardware);
    doctor_flag(machine, FIELD_no_gpu,
                !has_hardware && !doctor_has(machine, FIELD_has_driver_file) &&
                    !doctor_has(driver, FIELD_path));
}

/* Returns the major version of CUDA to advise, which both the driver and the GPU must support. */
static long long suitable_cuda(const doctor_context *context) {
    const doctor_fact *blas = doctor_find(context->evidence, KIND_library, FIELD_library, "cublas");
    long long major = doctor_is(blas, FIELD_status, "ok")
                          ? doctor_number(blas, FIELD_version)
                          : doctor_number(context->machine, FIELD_driver_cuda);
    if (!major)
        major = doctor_number(context->machine, FIELD_toolkit_version);
    if (major < 11)
        return 12;
    return RN_MIN(major, doctor_has(context->machine, FIELD_before_turing) ? 12 : 13);
}

/* From CUDA 13 on, only the packages that are not part of the toolkit carry its version. */
static void name_packages(doctor_context *context) {
    long long major = suitable_cuda(context);
    doctor_setf(context->machine, FIELD_cuda, "%lld", major);
    for (doctor_fact *fact = context->evidence->first; fact; fact = fact->next) {
        const char *package = doctor_get(fact, FIELD_package);
        if (!*package || fact->kind == KIND_want)
            continue;
        bool is_bare = major >= 13 && !cli_is_among(package, "cudnn|nccl");
        doctor_setf(fact, FIELD_pip, "nvidia-%s%s", package,
                    is_bare ? "" : rn_label_printf("-cu%lld", major).text);
        if (doctor_has(fact, FIELD_absent_altogether))
            doctor_setf(context->machine, FIELD_pip, "%s %s",
                        doctor_get(context->machine, FIELD_pip), doctor_get(fact, FIELD_pip));
    }
}

/* An old driver makes every library of a toolkit fail, which is reported as one problem. */
static void summarize_too_new(doctor_context *context) {
    doctor_fact *machine = context->machine;
    DOCTOR_EACH(copy, context->evidence->first, KIND_copy) {
        if (!doctor_has(copy, FIELD_built_for) || doctor_has(copy, FIELD_minor) ||
            doctor_has(copy, FIELD_really))
            continue;
        doctor_append(machine, FIELD_too_new, doctor_get(copy, FIELD_path));
        if (doctor_number(copy, FIELD_built_for) > doctor_number(machine, FIELD_built_for))
            doctor_set(machine, FIELD_built_for, doctor_get(copy, FIELD_built_for));
        if (!strstr(doctor_get(machine, FIELD_older_pip), doctor_get(copy, FIELD_pip)))
            doctor_setf(machine, FIELD_older_pip, "%s %s", doctor_get(machine, FIELD_older_pip),
                        doctor_get(copy, FIELD_pip));
    }
}

void doctor_gather_machine(doctor_context *context) {
    if (strcmp(context->system, "linux") == 0) {
        gather_cards(context);
        gather_module(context);
        gather_nodes(context); /* after the probe, as cuInit makes them on demand */
        gather_mig(context);
        gather_kind(context);
        gather_process(context);
    }
    if (context->can_load_cuda && !*context->root)
        doctor_host_cards(context->evidence);
    summarize_devices(context);
    summarize_libraries(context);
    name_packages(context);
    summarize_too_new(context);
}
