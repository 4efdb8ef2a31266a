/* The driver's double: loading what NVRTC's double made, and launching it. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/doubles/driver/driver.h"
#include "tests/doubles/machine/image.h"
#include "tests/doubles/machine/launch.h"

typedef struct module {
    dbl_object object;
    void *library;
    dbl_range image, shared;
    int queued_launches;
} module;

typedef struct function {
    dbl_object object;
    module *module;
    const dbl_kernel *kernel;
} function;

/* ---- Modules ---- */

/* A cubin runs on its own generation from its own revision on; PTX, on all that came later. */
static CUresult check_image(const dbl_image *image, bool is_ptx) {
    int capability = dbl_current()->capability;
    if (is_ptx && image->toolkit > driver_version())
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (image->toolkit / 1000 > driver_version() / 1000)
        return CUDA_ERROR_INVALID_IMAGE;
    if (image->architecture > capability || (!is_ptx && image->architecture / 10 < capability / 10))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    return CUDA_SUCCESS;
}

static void *open_object(const char *object, const dbl_image *image) {
    /* Kernels are linked with nothing, which is quick, and find the machine and libm this way. */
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
    if (loaded->queued_launches)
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
    /* Without extern "C", a kernel has another name. */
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
    module *module;
    max_align_t arguments[];
} queued_launch;

static void run_launch(void *arguments) {
    const queued_launch *queued = arguments;
    dbl_run_launch(&queued->launch);
    queued->module->queued_launches--;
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

static size_t padded(size_t size) {
    return (size + sizeof(max_align_t) - 1) / sizeof(max_align_t) * sizeof(max_align_t);
}

/* The values are taken at the call. */
static void queue_launch(const function *entry, dbl_launch launch, dbl_stream *stream,
                         void *const *parameters) {
    size_t count = (size_t)entry->kernel->parameter_count, passed = 0;
    const size_t *sizes = entry->kernel->parameter_sizes;
    launch.arguments.size = padded(count * sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        DBL_REQUIRE(parameters && parameters[i], "parameter %zu is missing", i);
        launch.arguments.size += padded(sizes[i]);
        passed += sizes[i];
    }
    DBL_REQUIRE(passed <= 4096, "%zu bytes of parameters, of 4096 at most", passed);

    dbl_work *work =
        dbl_enqueue(stream, run_launch, NULL, sizeof(queued_launch) + launch.arguments.size);
    queued_launch *queued = (queued_launch *)work->arguments;
    launch.arguments.start = (char *)queued->arguments;
    queued->launch = launch;
    queued->module = entry->module;
    queued->module->queued_launches++;
    char *value = launch.arguments.start + padded(count * sizeof(void *));
    for (size_t i = 0; i < count; value += padded(sizes[i++]))
        ((void **)queued->arguments)[i] = memcpy(value, parameters[i], sizes[i]);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    DRIVER_CALL(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    const function *entry = dbl_use(DBL_FUNCTION, f);
    DBL_MODELLED(sharedMemBytes == 0 && !extra, "dynamic shared memory, or `extra`");
    dbl_launch launch = {.kernel = entry->kernel,
                         .grid = {gridDimX, gridDimY, gridDimZ},
                         .block = {blockDimX, blockDimY, blockDimZ},
                         .image = entry->module->image,
                         .shared = entry->module->shared};
    check_geometry(entry->kernel, launch.grid, launch.block);
    queue_launch(entry, launch, dbl_stream_for(hStream), kernelParams);
    dbl_counts.launches++;
    return CUDA_SUCCESS;
}
