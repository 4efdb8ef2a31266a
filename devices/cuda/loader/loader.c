/* Opens a session's CUDA libraries lazily, choosing versions that suit the driver and each other.
 */
#include "devices/cuda/loader/loader.h"

#include <stdlib.h>

#include "base/platform/file.h"
#include "base/platform/system.h"

enum { MIN_DRIVER = 11000 }; /* it runs any 11.x library, as minor versions are compatible */

/* The process that initialised the driver. This is global because the driver outlives sessions. */
static atomic_int_least64_t starting_process;

bool rn_cuda_is_forked(void) {
    int64_t process = atomic_load(&starting_process);
    return process && process != rn_system_process_id();
}

rn_status rn_cuda_require_own_process(void) {
    if (!rn_cuda_is_forked())
        return RN_OK;
    return rn_fail(RN_UNAVAILABLE,
                   "this process was forked after process %lld had started CUDA, which does not "
                   "survive a fork; fork before the first session, or exec",
                   (long long)atomic_load(&starting_process));
}

rn_search rn_cuda_search(const rn_device_config *config, rn_cuda_component component) {
    const char *const *places = rn_cuda_installs[component].places;
    return (rn_search){.only_in = config->library_path,
                       .places = places,
                       .root = config->sysroot,
                       .system_only = !places};
}

/* The context of the callbacks that open one library. */
typedef struct opening {
    rn_cuda_loader *loader;
    rn_cuda_component component;
    rn_library *library;
} opening;

typedef struct release {
    int major, minor, patch; /* the patch is negative if there is none */
    int toolkit, min_capability;
} release;

static const rn_cuda_file *current_file(const opening *o) {
    const rn_cuda_file *file = rn_cuda_installs[o->component].files;
    while (!rn_name_matches(rn_path_file_name(o->library->current->file.path), file->name))
        file++;
    return file;
}

/* ---- Asking each library for its version ---- */

static rn_status identify_cublas(const rn_cuda_api *api, release *out) {
    RN_CUDA_TRY(api, cublasGetProperty, RN_MAJOR_VERSION, &out->major);
    RN_CUDA_TRY(api, cublasGetProperty, RN_MINOR_VERSION, &out->minor);
    RN_CUDA_TRY(api, cublasGetProperty, RN_PATCH_LEVEL, &out->patch);
    out->toolkit = out->major;
    return RN_OK;
}

static rn_status identify_cudnn(const rn_cuda_api *api, release *out) {
    int version = (int)api->cudnnGetVersion(), major_unit = version < 10000 ? 1000 : 10000;
    *out = (release){version / major_unit, version % major_unit / 100, version % 100,
                     (int)(api->cudnnGetCudartVersion() / 1000), version >= 91100 ? 75 : 0};
    return RN_OK;
}

/* cuRAND has been version 10 throughout: 10.3.1 came with CUDA 12.0, and 10.4 with 13.0. */
static rn_status identify_curand(const rn_cuda_api *api, release *out) {
    int version = 0;
    RN_CUDA_TRY(api, curandGetVersion, &version);
    *out = (release){version / 1000, version % 1000 / 100, version % 100,
                     11 + (version >= 10301) + (version >= 10400), 0};
    return RN_OK;
}

static rn_status identify_nvrtc(const rn_cuda_api *api, release *out) {
    RN_CUDA_TRY(api, nvrtcVersion, &out->major, &out->minor);
    out->patch = -1;
    out->toolkit = out->major;
    return RN_OK;
}

#define AS_SYMBOL(symbol, result, parameters) {#symbol, offsetof(rn_cuda_api, symbol)},
static const rn_symbol driver_symbols[] = {RN_DRIVER_SYMBOLS(AS_SYMBOL)};
static const rn_symbol guest_symbols[] = {RN_GUEST_SYMBOLS(AS_SYMBOL)};
static const rn_symbol graph_symbols[] = {RN_GRAPH_SYMBOLS(AS_SYMBOL)};
static const rn_symbol graph_12_symbols[] = {RN_GRAPH_12_SYMBOLS(AS_SYMBOL)};
static const rn_symbol graph_11_symbols[] = {RN_GRAPH_11_SYMBOLS(AS_SYMBOL)};
static const rn_symbol overlap_symbols[] = {RN_OVERLAP_SYMBOLS(AS_SYMBOL)};
static const rn_symbol workspace_symbols[] = {RN_CUBLAS_WORKSPACE_SYMBOLS(AS_SYMBOL)};
static const rn_symbol cublas_symbols[] = {RN_CUBLAS_SYMBOLS(AS_SYMBOL)};
static const rn_symbol lt_symbols[] = {RN_CUBLAS_LT_SYMBOLS(AS_SYMBOL)};
static const rn_symbol cudnn_symbols[] = {RN_CUDNN_SYMBOLS(AS_SYMBOL)};
static const rn_symbol curand_symbols[] = {RN_CURAND_SYMBOLS(AS_SYMBOL)};
static const rn_symbol nvrtc_symbols[] = {RN_NVRTC_SYMBOLS(AS_SYMBOL)};

static const struct {
    const rn_symbol *symbols;
    size_t count;
    rn_status (*identify)(const rn_cuda_api *api, release *out);
} toolkit_components[RN_CUDA_COMPONENTS] = {
    [RN_CUBLAS] = {cublas_symbols, RN_COUNT(cublas_symbols), identify_cublas},
    [RN_CUDNN] = {cudnn_symbols, RN_COUNT(cudnn_symbols), identify_cudnn},
    [RN_CURAND] = {curand_symbols, RN_COUNT(curand_symbols), identify_curand},
    [RN_NVRTC] = {nvrtc_symbols, RN_COUNT(nvrtc_symbols), identify_nvrtc},
};

/* ---- The driver ---- */

static rn_status driver_status(const rn_cuda_api *api, const char *function, rn_cu_result result) {
    static const struct {
        rn_cu_result result;
        const char *meaning;
    } meanings[] = {
        {RN_CUDA_ERROR_STUB_LIBRARY, "it is the toolkit's stub for linking, not a driver"},
        {RN_CUDA_ERROR_NOT_INITIALIZED,
         "its kernel module failed to start it, or a parent process started CUDA before this one"},
        {RN_CUDA_ERROR_NO_DEVICE, "it finds no GPU"},
        {RN_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "its version is not the kernel module's"},
        {RN_CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, "this GPU takes no compatibility driver"},
    };
    rn_status status = rn_cuda_status(api, function, result);
    for (size_t i = 0; i < RN_COUNT(meanings); i++)
        if (meanings[i].result == result)
            rn_prefix_error("%s", meanings[i].meaning);
    return status;
}

/* A driver that finds no GPU is accepted, unless a later copy might find one. That happens on WSL
 * when a Linux driver has been installed in front of the one from Windows. */
static bool may_hide_a_driver(const rn_library *library) {
    bool is_last = library->current == &library->attempts.items[library->attempts.count - 1];
    return !is_last && !getenv("CUDA_VISIBLE_DEVICES"); /* set but empty hides every GPU */
}

/* A graph can hold a programmatic dependency from CUDA 12.3, when edges gained their types. */
static void bind_optional_driver(rn_cuda_loader *loader, const rn_library *library, int version) {
    rn_cuda_api *api = &loader->api;
    loader->has_graphs_12 =
        !rn_library_bind(library, graph_12_symbols, RN_COUNT(graph_12_symbols), api);
    loader->has_graphs =
        !rn_library_bind(library, graph_symbols, RN_COUNT(graph_symbols), api) &&
        (loader->has_graphs_12 ||
         !rn_library_bind(library, graph_11_symbols, RN_COUNT(graph_11_symbols), api));
    loader->has_overlap = version >= 12030 && !rn_library_bind(library, overlap_symbols,
                                                               RN_COUNT(overlap_symbols), api);
}

static rn_status accept_driver(void *context, rn_library *library) {
    rn_cuda_loader *loader = ((opening *)context)->loader;
    rn_cuda_api *api = &loader->api;
    *api = (rn_cuda_api){0};
    int version = 0;
    RN_TRY(rn_library_bind(library, driver_symbols, 1, api));
    RN_TRY(driver_status(api, "cuDriverGetVersion", api->cuDriverGetVersion(&version)));
    rn_library_set_version(library, "%d.%d", version / 1000, version % 1000 / 10);
    if (version < MIN_DRIVER)
        return rn_fail(RN_UNAVAILABLE, "it is too old: it supports CUDA %s, and %d is needed",
                       library->current->version, MIN_DRIVER / 1000);
    RN_TRY(rn_library_bind(library, driver_symbols, RN_COUNT(driver_symbols), api));
    (void)rn_library_bind(library, guest_symbols, RN_COUNT(guest_symbols), api);
    bind_optional_driver(loader, library, version);
    rn_log(&loader->config->logger, RN_LOG_DEBUG, "Calling cuInit");
    rn_cu_result result = api->cuInit(0);
    if (result != RN_CUDA_ERROR_NO_DEVICE || may_hide_a_driver(library))
        RN_TRY(driver_status(api, "cuInit", result));
    loader->driver_version = version;
    loader->started = result == 0;
    if (loader->started)
        atomic_store(&starting_process, rn_system_process_id());
    return RN_OK;
}

static rn_status before_driver(void *context, rn_library *library) {
    (void)context;
    (void)library;
    return rn_cuda_require_own_process();
}

/* ---- The toolkit's libraries ---- */

static bool driver_runs(const rn_cuda_loader *loader, int toolkit) {
    return !loader->driver_version || toolkit <= loader->driver_version / 1000;
}

static rn_status require_driver_for(const rn_cuda_loader *loader, int toolkit) {
    if (driver_runs(loader, toolkit))
        return RN_OK;
    return rn_fail(RN_UNAVAILABLE, "it is built for CUDA %d, and the driver supports only CUDA %s",
                   toolkit, loader->libraries[RN_DRIVER].info.version);
}

/* Loads the first valid copy of cuBLASLt for cuDNN to use, and with `whole` that of cuBLAS too. */
static rn_status load_blas(const opening *o, const rn_cuda_file *blas, bool whole) {
    rn_search search = rn_cuda_search(o->loader->config, RN_CUBLAS);
    const char *files[] = {blas->companions[0].pattern, blas->name};
    rn_status status = RN_OK;
    for (int i = 0; !status && i <= whole; i++)
        status = rn_library_load_dependency(o->library, &search, files[i]);
    return status;
}

/* cuDNN 8 is linked to cuBLAS, and we cannot tell to which version before loading it. So every
 * version that it might want is loaded first. */
static void offer_every_blas(const opening *o) {
    for (int i = 0; i < RN_CUDA_MAX_FILES; i++) {
        const rn_cuda_file *blas = &rn_cuda_installs[RN_CUBLAS].files[i];
        if (blas->toolkit <= 12 && driver_runs(o->loader, blas->toolkit))
            (void)load_blas(o, blas, true);
    }
}

/* cuDNN 9 asks for cuBLASLt in the middle of a convolution, and aborts if it is not found. */
static rn_status require_blas(const opening *o, int toolkit) {
    for (int i = 0; i < RN_CUDA_MAX_FILES; i++) {
        const rn_cuda_file *blas = &rn_cuda_installs[RN_CUBLAS].files[i];
        if (blas->toolkit == toolkit)
            return load_blas(o, blas, false);
    }
    return RN_OK;
}

/* cuDNN 9 compiles some of its kernels, and asks for NVRTC by name when it first does. It does
 * without those kernels if that fails, so a failure here does not count either. */
static void offer_nvrtc(const opening *o, int toolkit) {
    const rn_device_config *config = o->loader->config;
    rn_search search = rn_cuda_search(config, RN_NVRTC);
    for (int i = 0; i < RN_CUDA_MAX_FILES && !(config->disabled & RN_LIBRARY_NVRTC); i++) {
        const rn_cuda_file *nvrtc = &rn_cuda_installs[RN_NVRTC].files[i];
        if (nvrtc->toolkit != toolkit)
            continue;
        (void)rn_library_load_dependency(o->library, &search, nvrtc->companions[0].pattern);
        (void)rn_library_load_dependency(o->library, &search, nvrtc->name);
    }
}

static rn_status before_toolkit_component(void *context, rn_library *library) {
    const opening *o = context;
    const rn_cuda_file *file = current_file(o);
    RN_TRY(require_driver_for(o->loader, file->toolkit));
    if (o->component == RN_CUDNN && file->major == 8)
        offer_every_blas(o);
    for (int i = 0; i < RN_CUDA_MAX_COMPANIONS && file->companions[i].pattern; i++) {
        const rn_cuda_companion *companion = &file->companions[i];
        RN_TRY(rn_library_load_beside(library, companion->pattern, companion->required));
    }
    return RN_OK;
}

/* cuBLASLt is the companion that was loaded from beside cuBLAS. If there was none, Linux still
 * finds its symbols through cuBLAS, which is linked to it. */
static void bind_optional_blas(rn_cuda_loader *loader, const rn_library *library, release found) {
    rn_library lt = {.shared = library->companions.count ? library->companions.items[0]
                                                         : library->shared};
    loader->has_cublas_workspace =
        !rn_library_bind(library, workspace_symbols, RN_COUNT(workspace_symbols), &loader->api);
    bool has_lt = !rn_library_bind(&lt, lt_symbols, RN_COUNT(lt_symbols), &loader->api);
    loader->lt_version = has_lt ? 100 * found.major + found.minor : 0;
}

static rn_status accept_toolkit_component(void *context, rn_library *library) {
    const opening *o = context;
    rn_cuda_loader *loader = o->loader;
    release found = {0};
    RN_TRY(rn_library_bind(library, toolkit_components[o->component].symbols,
                           toolkit_components[o->component].count, &loader->api));
    RN_TRY(toolkit_components[o->component].identify(&loader->api, &found));
    if (o->component == RN_CUBLAS)
        bind_optional_blas(loader, library, found);
    if (found.patch < 0)
        rn_library_set_version(library, "%d.%d", found.major, found.minor);
    else
        rn_library_set_version(library, "%d.%d.%d", found.major, found.minor, found.patch);
    if (found.major != current_file(o)->major)
        return rn_fail(RN_UNAVAILABLE, "it is really version %s, under the name of version %d",
                       library->current->version, current_file(o)->major);
    RN_TRY(require_driver_for(loader, found.toolkit));
    if (o->component == RN_CUDNN && loader->oldest_capability) {
        RN_TRY(require_blas(o, found.toolkit));
        offer_nvrtc(o, found.toolkit);
    }
    loader->min_capability[o->component] =
        RN_MAX(found.min_capability, rn_cuda_min_capability(found.toolkit));
    if (loader->check)
        RN_TRY(loader->check(loader->context, o->component));
    if (!loader->toolkit)
        loader->toolkit = found.toolkit;
    return RN_OK;
}

/* Ranks a version of CUDA. It matters most that the driver runs it, then that it supports every
 * GPU, and then that it matches the libraries already open. */
static int merit(const rn_cuda_loader *loader, int toolkit) {
    bool serves_all =
        !loader->oldest_capability || rn_cuda_min_capability(toolkit) <= loader->oldest_capability;
    return 4 * driver_runs(loader, toolkit) + 2 * serves_all + (toolkit == loader->toolkit);
}

static void order_files(const rn_cuda_loader *loader, const rn_cuda_file *files,
                        const char **names) {
    enum { BEST_MERIT = 7 };
    for (int wanted = BEST_MERIT; wanted >= 0; wanted--)
        for (int i = 0; i < RN_CUDA_MAX_FILES && files[i].name; i++)
            if (merit(loader, files[i].toolkit) == wanted)
                *names++ = files[i].name;
}

bool rn_cuda_loader_open(rn_cuda_loader *loader, rn_cuda_component component) {
    const rn_cuda_install *install = &rn_cuda_installs[component];
    const rn_device_config *config = loader->config;
    const char *files[RN_CUDA_MAX_FILES + 1] = {0};
    order_files(loader, install->files, files);
    /* Without a GPU nothing is lost, so only a broken driver is worth a warning. */
    rn_log_level level = loader->oldest_capability ? RN_LOG_WARNING : RN_LOG_INFO;
    bool is_driver = component == RN_DRIVER;
    rn_library_request request = {
        .name = install->name,
        .files = files,
        .search = rn_cuda_search(config, component),
        .disabled = config->disabled >> component & 1,
        .before_load = is_driver ? before_driver : before_toolkit_component,
        .accept = is_driver ? accept_driver : accept_toolkit_component,
        .context = &(opening){loader, component, &loader->libraries[component]},
        .logger = &config->logger,
        .missing_level = level,
        .broken_level = is_driver ? RN_LOG_WARNING : level};
    return rn_library_open(&loader->libraries[component], &request);
}

void rn_cuda_loader_release(rn_cuda_loader *loader) {
    for (int component = 0; component < RN_CUDA_COMPONENTS; component++)
        rn_library_release(&loader->libraries[component]);
}
