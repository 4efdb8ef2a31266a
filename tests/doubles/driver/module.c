/* The driver's double: loading what NVRTC's double made, and launching it. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/doubles/driver/driver.h"
#include "tests/doubles/machine/image.h"
#include "tests/doubles/machine/launch.h"
#include "tests/doubles/machine/pinned.h"

typedef struct module {
    dbl_object object;
    void *library;
    dbl_range image, shared;
} module;

typedef struct function {
    dbl_object object;
    module *module;
    const dbl_kernel *kernel;
} function;

/* ---- Modules ---- */

/* A cubin runs on GPUs of its major version and at least its minor one. PTX runs on any GPU that is
 * at least as new as its architecture. */
static CUresult check_image(const dbl_image *image, bool is_ptx) {
    int capability = dbl_current()->capability;
    if (is_ptx && image->toolkit > driver_version())
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (image->toolkit / 1000 > driver_version() / 1000)
        return CUDA_ERROR_INVALID_IMAGE;
    if (is_ptx)
        return image->architecture > capability ? CUDA_ERROR_INVALID_PTX : CUDA_SUCCESS;
    if (image->architecture > capability || image->architecture / 10 < capability / 10)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    return CUDA_SUCCESS;
}

static void *open_object(const char *object, const dbl_image *image) {
    /* For speed, kernels are linked with nothing. This makes the hooks and libm visible to them. */
    dlopen(DBL_MACHINE, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);

    char *path = dbl_cache_path(image->hash, ".so");
    if (access(path, R_OK) != 0)
        dbl_write_file(path, object, image->size);
    void *library = dlopen(path, RTLD_NOW);
    DBL_MODELLED(library, "%s", dlerror());
    free(path);
    return library;
}

static int find_ranges(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    module *loaded = data;
    if (info->dlpi_addr != (uintptr_t)loaded->image.start)
        return 0;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        loaded->image.size = segment->p_vaddr + segment->p_filesz;
        loaded->shared = (dbl_range){loaded->image.start + loaded->image.size,
                                     segment->p_memsz - segment->p_filesz};
    }
    return 1;
}

CUresult cuModuleLoadData(CUmodule *module_out, const void *image) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_REQUIRE(image, "the image is NULL");
    dbl_image header;
    bool is_ptx;
    char *object = dbl_image_decode(image, &header, &is_ptx);
    if (!object)
        return is_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_INVALID_IMAGE;
    CUresult status = check_image(&header, is_ptx);
    if (status == CUDA_SUCCESS) {
        module *loaded = dbl_create(DBL_MODULE, sizeof *loaded, dbl_current());
        loaded->library = open_object(object, &header);
        struct link_map *map;
        dlinfo(loaded->library, RTLD_DI_LINKMAP, &map);
        loaded->image.start = driver_pointer(map->l_addr);
        dl_iterate_phdr(find_ranges, loaded);
        *module_out = (CUmodule)loaded;
    }
    free(object);
    return status;
}

CUresult cuModuleUnload(CUmodule hmod) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    module *loaded = dbl_use(DBL_MODULE, hmod);
    DRIVER_TRY(dbl_check_unsafe_call());
    if (dbl_has_queued_work(&loaded->object))
        dbl_finding("use after free", "a launch from this module has not finished");
    for (dbl_object *object = dbl_objects[DBL_FUNCTION], *next; object; object = next) {
        next = object->next;
        if (((function *)object)->module == loaded)
            dbl_destroy(object);
    }
    dlclose(loaded->library);
    dbl_destroy(loaded);
    return driver_status(injected);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    module *loaded = dbl_use(DBL_MODULE, hmod);
    char *symbol = dbl_format("dbl_kernel_%s", name);
    const dbl_kernel *kernel = dlsym(loaded->library, symbol);
    free(symbol);
    /* Without extern "C", a kernel's name is mangled, and the real driver would not find it. */
    if (!kernel || !dlsym(loaded->library, name))
        return CUDA_ERROR_NOT_FOUND;
    function *found = dbl_create(DBL_FUNCTION, sizeof *found, dbl_current());
    found->module = loaded;
    found->kernel = kernel;
    *hfunc = (CUfunction)found;
    return CUDA_SUCCESS;
}

/* ---- Launches ---- */

typedef struct queued_launch {
    dbl_launch launch;
    CUfunction function;
    max_align_t arguments[]; /* a table of pointers, and then the values that they point to */
} queued_launch;

static size_t padded(size_t size) {
    return (size + sizeof(max_align_t) - 1) / sizeof(max_align_t) * sizeof(max_align_t);
}

/* Fills in the table of pointers, which goes stale whenever the work is copied, and returns it. */
static void **point_at_values(queued_launch *queued) {
    const dbl_kernel *kernel = queued->launch.kernel;
    void **table = (void **)queued->arguments;
    char *value = (char *)table + padded((size_t)kernel->parameter_count * sizeof *table);
    for (int i = 0; i < kernel->parameter_count; i++) {
        table[i] = value;
        value += padded(kernel->parameter_sizes[i]);
    }
    return table;
}

static void run_launch(void *arguments) {
    queued_launch *queued = arguments;
    queued->launch.arguments.start = (char *)point_at_values(queued);
    dbl_run_launch(&queued->launch);
}

static void check_geometry(const dbl_kernel *kernel, dbl_dim3 grid, dbl_dim3 block) {
    DBL_REQUIRE(grid.x && grid.y && grid.z && grid.x <= INT32_MAX && grid.y <= UINT16_MAX &&
                    grid.z <= UINT16_MAX,
                "%s cannot have a grid of %u x %u x %u", kernel->name, grid.x, grid.y, grid.z);
    double threads = (double)block.x * block.y * block.z;
    DBL_REQUIRE(threads > 0 && block.z <= 64 && threads <= DBL_MAX_THREADS &&
                    threads <= kernel->max_threads,
                "%s cannot have a block of %u x %u x %u", kernel->name, block.x, block.y, block.z);
}

/* The size of the table of pointers and the values together. */
static size_t measure_arguments(const dbl_kernel *kernel, void *const *values) {
    size_t size = padded((size_t)kernel->parameter_count * sizeof(void *));
    size_t passed = 0;
    for (int i = 0; i < kernel->parameter_count; i++) {
        DBL_REQUIRE(values && values[i], "parameter %d is missing", i);
        size += padded(kernel->parameter_sizes[i]);
        passed += kernel->parameter_sizes[i];
    }
    DBL_REQUIRE(passed <= 4096, "%zu bytes of parameters, of 4096 at most", passed);
    return size;
}

dbl_work *driver_launch_create(const CUDA_KERNEL_NODE_PARAMS *parameters) {
    const function *entry = dbl_use(DBL_FUNCTION, parameters->func);
    const dbl_kernel *kernel = entry->kernel;
    DBL_MODELLED(!parameters->extra, "`extra`");
    DBL_REQUIRE(parameters->sharedMemBytes <= 48 << 10,
                "%s asks for %u bytes of shared memory, and has not been allowed over 48 KiB",
                kernel->name, parameters->sharedMemBytes);
    dbl_launch launch = {
        .kernel = kernel,
        .grid = {parameters->gridDimX, parameters->gridDimY, parameters->gridDimZ},
        .block = {parameters->blockDimX, parameters->blockDimY, parameters->blockDimZ},
        .image = entry->module->image,
        .shared = entry->module->shared,
        .dynamic_shared = parameters->sharedMemBytes,
        .arguments.size = measure_arguments(kernel, parameters->kernelParams)};
    check_geometry(kernel, launch.grid, launch.block);

    dbl_work *work = dbl_work_create(DBL_KERNEL, run_launch, NULL,
                                     sizeof(queued_launch) + launch.arguments.size);
    work->owner = dbl_refer_to(&entry->module->object);
    work->prepare = dbl_pinned_watch;
    queued_launch *queued = (queued_launch *)work->arguments;
    queued->launch = launch;
    queued->function = parameters->func;
    void **values = point_at_values(queued);
    for (int i = 0; i < kernel->parameter_count; i++)
        memcpy(values[i], parameters->kernelParams[i], kernel->parameter_sizes[i]);
    return work;
}

CUDA_KERNEL_NODE_PARAMS driver_launch_parameters(dbl_work *work) {
    DBL_MODELLED(work->run == run_launch, "the parameters of a node that is not a launch");
    queued_launch *queued = (queued_launch *)work->arguments;
    dbl_dim3 grid = queued->launch.grid;
    dbl_dim3 block = queued->launch.block;
    return (CUDA_KERNEL_NODE_PARAMS){.func = queued->function,
                                     .gridDimX = grid.x,
                                     .gridDimY = grid.y,
                                     .gridDimZ = grid.z,
                                     .blockDimX = block.x,
                                     .blockDimY = block.y,
                                     .blockDimZ = block.z,
                                     .sharedMemBytes = (unsigned)queued->launch.dynamic_shared,
                                     .kernelParams = point_at_values(queued)};
}

bool driver_same_function(const dbl_work *a, const dbl_work *b) {
    if (a->run != run_launch || b->run != run_launch)
        return a->run == b->run;
    return ((const queued_launch *)a->arguments)->launch.kernel ==
           ((const queued_launch *)b->arguments)->launch.kernel;
}

static CUresult submit_launch(const CUDA_KERNEL_NODE_PARAMS *parameters, CUstream stream,
                              bool overlaps) {
    dbl_work *work = driver_launch_create(parameters);
    ((queued_launch *)work->arguments)->launch.overlaps = overlaps;
    DRIVER_TRY(dbl_submit(dbl_stream_for(stream), work));
    dbl_counts.launches++;
    dbl_counts.overlaps += overlaps;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    DRIVER_CALL(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    CUDA_KERNEL_NODE_PARAMS parameters = {.func = f,
                                          .gridDimX = gridDimX,
                                          .gridDimY = gridDimY,
                                          .gridDimZ = gridDimZ,
                                          .blockDimX = blockDimX,
                                          .blockDimY = blockDimY,
                                          .blockDimZ = blockDimZ,
                                          .sharedMemBytes = sharedMemBytes,
                                          .kernelParams = kernelParams,
                                          .extra = extra};
    return submit_launch(&parameters, hStream, false);
}

/* The kernel machine holds an overlapping launch to its rules, also when a graph replays it. */
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
    DRIVER_CALL(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    bool overlaps = false;
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        DBL_MODELLED(attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                     "launch attribute %d", (int)attribute->id);
        overlaps = attribute->value.programmaticStreamSerializationAllowed != 0;
    }
    DBL_MODELLED(!overlaps || dbl_current()->capability >= 90, "overlap before capability 9.0");
    CUDA_KERNEL_NODE_PARAMS parameters = {.func = f,
                                          .gridDimX = config->gridDimX,
                                          .gridDimY = config->gridDimY,
                                          .gridDimZ = config->gridDimZ,
                                          .blockDimX = config->blockDimX,
                                          .blockDimY = config->blockDimY,
                                          .blockDimZ = config->blockDimZ,
                                          .sharedMemBytes = config->sharedMemBytes,
                                          .kernelParams = kernelParams,
                                          .extra = extra};
    return submit_launch(&parameters, config->hStream, overlaps);
}
