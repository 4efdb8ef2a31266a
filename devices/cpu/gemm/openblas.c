/* Loads OpenBLAS, detects its integer width and threading, and calls its GEMM accordingly. */
#include "devices/cpu/gemm/openblas.h"

#include <string.h>

#include "base/platform/fork.h"
#include "base/platform/thread.h"
#include "base/text.h"

enum { CBLAS_ROW_MAJOR = 101, CBLAS_NO_TRANSPOSE = 111, CBLAS_TRANSPOSE = 112 };

#define SYMBOL(field, name) \
    { name, offsetof(rn_cpu_openblas_api, field) }
#define SYMBOLS(suffix)                                                           \
    {                                                                             \
        SYMBOL(sgemm, "cblas_sgemm" suffix), SYMBOL(dgemm, "cblas_dgemm" suffix), \
            SYMBOL(get_config, "openblas_get_config" suffix),                     \
            SYMBOL(get_corename, "openblas_get_corename" suffix),                 \
            SYMBOL(get_parallel, "openblas_get_parallel" suffix),                 \
            SYMBOL(set_num_threads, "openblas_set_num_threads" suffix)            \
    }

static const rn_symbol plain_symbols[] = SYMBOLS(""), suffixed_symbols[] = SYMBOLS("64_");

#if defined(_WIN32)
static const char *const files[] = {"openblas.dll", "libopenblas.dll", "libopenblas64_.dll", NULL};
static const char *const folders[] = {"$CONDA_PREFIX/Library/bin", NULL};
#define ACCELERATE NULL
#elif defined(__APPLE__)
static const char *const files[] = {"libopenblas.0.dylib", "libopenblas.dylib", NULL};
/* Homebrew does not link OpenBLAS into its common lib folder. */
static const char *const folders[] = {"$HOMEBREW_PREFIX/opt/openblas/lib",
                                      "/opt/homebrew/opt/openblas/lib",
                                      "/usr/local/opt/openblas/lib", "$CONDA_PREFIX/lib", NULL};
#define ACCELERATE "/System/Library/Frameworks/Accelerate.framework/Accelerate"
#else
static const char *const files[] = {"libopenblas.so.0", "libopenblas64.so.0", "libopenblas64_.so.0",
                                    NULL};
static const char *const folders[] = {"$CONDA_PREFIX/lib", "/opt/OpenBLAS/lib", NULL};
#define ACCELERATE NULL
#endif

/* Guards the two things that are not thread-safe in OpenBLAS: its configuration string, which it
 * prints into one static buffer, and any call to a build without threads. */
static rn_mutex openblas_lock = RN_MUTEX_INIT;

/* The vector width of the kernels that OpenBLAS chose. It picks old ones for a processor that it
 * does not know. */
static int vector_bits_of(const char *core) {
    if (rn_choice_index("Katmai|Prescott|Core2|Penryn|Dunnington|Nehalem|Atom|Nano|Opteron|"
                        "Opteron_SSE3|Barcelona|Bobcat|Sandybridge|Bulldozer|Piledriver|"
                        "Steamroller|Excavator|Unknown",
                        core) >= 0)
        return 128; /* Some have wider vectors, but no full-width FMA. */
    return rn_choice_index("Haswell|Zen", core) >= 0 ? 256 : 0;
}

/* Accelerate has the two GEMM functions but none of OpenBLAS's own, and manages its own threads. */
static rn_status accept_accelerate(rn_cpu_openblas *openblas, rn_library *library) {
    openblas->title = openblas->core = "Accelerate";
    openblas->threading = RN_CPU_OPENBLAS_PTHREADS;
    return rn_library_bind(library, plain_symbols, 2, &openblas->api);
}

/* The configuration string reads "OpenBLAS 0.3.21 USE64BITINT DYNAMIC_ARCH ...". It is the only way
 * to recognise a build that has 64-bit integers under the usual symbol names. */
static rn_status accept(void *context, rn_library *library) {
    rn_cpu_openblas *openblas = context;
    rn_cpu_openblas_api *api = &openblas->api;
    if (rn_name_matches(rn_path_file_name(library->current->file.path), "Accelerate"))
        return accept_accelerate(openblas, library);
    openblas->title = "OpenBLAS";
    bool suffixed = !rn_library_bind(library, suffixed_symbols, RN_COUNT(suffixed_symbols), api);
    if (!suffixed)
        RN_TRY(rn_library_bind(library, plain_symbols, RN_COUNT(plain_symbols), api));
    rn_fork_delay();
    rn_mutex_lock(&openblas_lock);
    const char *config = api->get_config(), prefix[] = "OpenBLAS ";
    openblas->wide_integers = suffixed || strstr(config, "USE64BITINT");
    if (strncmp(config, prefix, strlen(prefix)) == 0) {
        const char *version = config + strlen(prefix);
        rn_library_set_version(library, "%.*s", (int)strcspn(version, " "), version);
    }
    openblas->threading = (rn_cpu_openblas_threading)api->get_parallel();
    openblas->core = api->get_corename();
    openblas->vector_bits = vector_bits_of(openblas->core);
    api->set_num_threads(1);
    rn_mutex_unlock(&openblas_lock);
    rn_fork_allow();
    return RN_OK;
}

bool rn_cpu_openblas_open(rn_cpu_openblas *openblas, const rn_device_config *config) {
    rn_library_request request = {
        .name = "openblas",
        .files = files,
        .search = {.places = folders},
        .last_resort = ACCELERATE,
        .disabled = config->disabled & RN_LIBRARY_OPENBLAS,
        .accept = accept,
        .context = openblas,
        .logger = &config->logger,
        .missing_level = RN_LOG_INFO,
        .broken_level = RN_LOG_WARNING,
    };
    return rn_library_open(&openblas->library, &request);
}

#define CALL_GEMM(function, real, integer, g)                                         \
    ((void (*)(int, int, int, integer, integer, integer, real, const real *, integer, \
               const real *, integer, real, real *, integer))(function))(             \
        CBLAS_ROW_MAJOR, (g)->a_transposed ? CBLAS_TRANSPOSE : CBLAS_NO_TRANSPOSE,    \
        (g)->b_transposed ? CBLAS_TRANSPOSE : CBLAS_NO_TRANSPOSE, (integer)(g)->m,    \
        (integer)(g)->n, (integer)(g)->k, 1, (g)->a, (integer)(g)->a_stride, (g)->b,  \
        (integer)(g)->b_stride, 0, (g)->c, (integer)(g)->c_stride)

void rn_cpu_openblas_gemm(const rn_cpu_openblas *openblas, const rn_cpu_blas_call *gemm) {
    const rn_cpu_openblas_api *api = &openblas->api;
    bool single = gemm->dtype == RN_F32, serial = openblas->threading == RN_CPU_OPENBLAS_SERIAL;
    /* OpenMP keeps a separate thread count for each calling thread. */
    if (openblas->threading == RN_CPU_OPENBLAS_OPENMP)
        api->set_num_threads(1);
    rn_fork_delay(); /* A fork must not catch one of OpenBLAS's own locks held. */
    if (serial)
        rn_mutex_lock(&openblas_lock);
    if (single && openblas->wide_integers)
        CALL_GEMM(api->sgemm, float, int64_t, gemm);
    else if (single)
        CALL_GEMM(api->sgemm, float, int32_t, gemm);
    else if (openblas->wide_integers)
        CALL_GEMM(api->dgemm, double, int64_t, gemm);
    else
        CALL_GEMM(api->dgemm, double, int32_t, gemm);
    if (serial)
        rn_mutex_unlock(&openblas_lock);
    rn_fork_allow();
}
