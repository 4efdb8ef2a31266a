/* Loads OpenBLAS, detects its integer width and threading, and calls its GEMM accordingly.
 *
 * The process has one OpenBLAS, which the host program may use too. It cannot report a failure: it
 * retries for ever when it is refused a buffer, and raises SIGINT when it is refused a thread. */
#include "devices/cpu/gemm/openblas.h"

#include <stdlib.h>
#include <string.h>

#include "base/platform/fork.h"
#include "base/platform/system.h"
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
            SYMBOL(get_parallel, "openblas_get_parallel" suffix)                  \
    }
#define THREAD_SYMBOLS(get, set) \
    { SYMBOL(get_num_threads, get), SYMBOL(set_num_threads, set) }

static const rn_symbol plain_symbols[] = SYMBOLS(""), suffixed_symbols[] = SYMBOLS("64_");
static const rn_symbol plain_threads[] =
    THREAD_SYMBOLS("openblas_get_num_threads", "openblas_set_num_threads");
static const rn_symbol suffixed_threads[] =
    THREAD_SYMBOLS("openblas_get_num_threads64_", "openblas_set_num_threads64_");
static const rn_symbol openmp_threads[] =
    THREAD_SYMBOLS("omp_get_max_threads", "omp_set_num_threads");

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

/* What all sessions share, as they share OpenBLAS. Take the lock only while forks are delayed. */
static struct {
    rn_mutex lock; /* also for its configuration string, which it prints into one static buffer */
    rn_condition has_room;
    int callers;
    int lowered_from;            /* its thread count before the callers came, or 0 */
    rn_cpu_openblas_api lowered; /* for putting that back, whichever session leaves last */
    atomic_bool was_loaded_by_us;
} process = {.lock = RN_MUTEX_INIT, .has_room = RN_CONDITION_INIT};

/* ---- Opening ---- */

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
    openblas->max_callers = RN_CPU_OPENBLAS_MAX_CALLERS;
    return rn_library_bind(library, plain_symbols, 2, &openblas->api);
}

/* A build for N threads has max(50, 2 N) buffers (NUM_BUFFERS in its common.h). N of those are left
 * for its own threads and a caller of the host's. */
static int max_callers_of(const char *config) {
    const char key[] = "MAX_THREADS=", *found = strstr(config, key);
    long threads = found ? strtol(found + strlen(key), NULL, 10) : 0;
    return (int)RN_MIN(RN_MAX(50 - threads, threads), RN_CPU_OPENBLAS_MAX_CALLERS);
}

/* An OpenMP build goes by OpenMP's count for the calling thread. Its own function for the count is
 * no use: from 0.3.22 the count does not hold, and setting it frees buffers that are in use. A
 * build that cannot be held to one thread, like one without threads, takes one caller at a time. */
static void learn_threading(rn_cpu_openblas *openblas, const rn_library *library, bool suffixed) {
    rn_cpu_openblas_api *api = &openblas->api;
    openblas->threading = (rn_cpu_openblas_threading)api->get_parallel();
    bool has_openmp = openblas->threading == RN_CPU_OPENBLAS_OPENMP;
    const rn_symbol *symbols = has_openmp ? openmp_threads
                               : suffixed ? suffixed_threads
                                          : plain_threads;
    if (openblas->threading == RN_CPU_OPENBLAS_SERIAL ||
        rn_library_bind(library, symbols, RN_COUNT(plain_threads), api)) {
        api->set_num_threads = NULL;
        openblas->max_callers = 1;
    } else if (!has_openmp && !process.was_loaded_by_us) {
        openblas->is_threaded_for_host = process.lowered_from || api->get_num_threads() > 1;
    }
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
    rn_mutex_lock(&process.lock);
    const char *config = api->get_config(), prefix[] = "OpenBLAS ";
    openblas->wide_integers = suffixed || strstr(config, "USE64BITINT");
    if (strncmp(config, prefix, strlen(prefix)) == 0) {
        const char *version = config + strlen(prefix);
        rn_library_set_version(library, "%.*s", (int)strcspn(version, " "), version);
    }
    openblas->max_callers = max_callers_of(config);
    learn_threading(openblas, library, suffixed);
    openblas->core = api->get_corename();
    openblas->vector_bits = vector_bits_of(openblas->core);
    rn_mutex_unlock(&process.lock);
    rn_fork_allow();
    return RN_OK;
}

static void wait_at_gate(void *gate) {
    rn_mutex_lock(gate);
    rn_mutex_unlock(gate);
}

/* As it loads, OpenBLAS starts a thread for each processor but one. So we try that first. */
static rn_status try_its_threads(void) {
    size_t wanted = (size_t)rn_system_visible_processors() - 1, started = 0;
    rn_thread *threads = rn_zalloc_array(wanted, sizeof *threads);
    rn_status status = threads ? RN_OK : rn_out_of_memory();
    rn_mutex gate;
    rn_mutex_init(&gate);
    rn_mutex_lock(&gate);
    for (; !status && started < wanted; started += !status)
        status = rn_thread_start(&threads[started], wait_at_gate, &gate);
    rn_mutex_unlock(&gate);
    while (started)
        rn_thread_join(&threads[--started]);
    rn_mutex_destroy(&gate);
    rn_free(threads);
    return rn_annotate(status, "it needs a thread for each processor");
}

static rn_status before_load(void *context, rn_library *library) {
    (void)context;
    if (strcmp(library->current->file.origin, RN_ALREADY_LOADED) == 0)
        return RN_OK;
    RN_TRY(try_its_threads());
    process.was_loaded_by_us = true;
    return RN_OK;
}

const char *rn_cpu_openblas_hazard(void) {
    if (!rn_system_caps_address_space())
        return NULL;
    return "OpenBLAS can hang under this process's limit on address space";
}

bool rn_cpu_openblas_open(rn_cpu_openblas *openblas, const rn_device_config *config) {
    rn_library_request request = {
        .name = "openblas",
        .files = files,
        .search = {.places = folders},
        .last_resort = ACCELERATE,
        .disabled = config->disabled & RN_LIBRARY_OPENBLAS,
        .hazard = rn_cpu_openblas_hazard(),
        .before_load = before_load,
        .accept = accept,
        .context = openblas,
        .logger = &config->logger,
        .missing_level = RN_LOG_INFO,
        .broken_level = RN_LOG_WARNING,
    };
    return rn_library_open(&openblas->library, &request);
}

/* ---- Calling ---- */

/* Waits for room among the callers. A build with pthreads has one thread count for the process,
 * which the first caller lowers and the last puts back, unless the host has set another. */
static void enter(const rn_cpu_openblas *openblas) {
    const rn_cpu_openblas_api *api = &openblas->api;
    rn_mutex_lock(&process.lock);
    while (process.callers >= openblas->max_callers)
        rn_condition_wait(&process.has_room, &process.lock);
    process.callers++;
    bool has_count = openblas->threading == RN_CPU_OPENBLAS_PTHREADS && api->set_num_threads;
    int threads = has_count ? api->get_num_threads() : 1;
    if (threads > 1) {
        process.lowered_from = threads;
        process.lowered = *api;
        api->set_num_threads(1);
    }
    rn_mutex_unlock(&process.lock);
}

static void leave(void) {
    const rn_cpu_openblas_api *api = &process.lowered;
    rn_mutex_lock(&process.lock);
    process.callers--;
    rn_condition_wake_all(&process.has_room);
    if (!process.callers && process.lowered_from) {
        if (api->get_num_threads() == 1)
            api->set_num_threads(process.lowered_from);
        process.lowered_from = 0;
    }
    rn_mutex_unlock(&process.lock);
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
    bool single = gemm->dtype == RN_F32;
    bool has_team = openblas->threading == RN_CPU_OPENBLAS_OPENMP && api->set_num_threads;
    rn_fork_delay(); /* A fork must not catch one of OpenBLAS's own locks held. */
    enter(openblas);
    int team = has_team ? api->get_num_threads() : 1;
    if (team > 1)
        api->set_num_threads(1);
    if (single && openblas->wide_integers)
        CALL_GEMM(api->sgemm, float, int64_t, gemm);
    else if (single)
        CALL_GEMM(api->sgemm, float, int32_t, gemm);
    else if (openblas->wide_integers)
        CALL_GEMM(api->dgemm, double, int64_t, gemm);
    else
        CALL_GEMM(api->dgemm, double, int32_t, gemm);
    if (team > 1)
        api->set_num_threads(team);
    leave();
    rn_fork_allow();
}
