/* The probes. They load libraries, which may crash or hang, so they run only in a child process. */
#include <inttypes.h>
#include <string.h>

#include "base/platform/library.h"
#include "cli/commands/doctor/gather.h"
#include "cli/io/system.h"

#define SEND(out, its_kind, ...) \
    doctor_send(out, &(doctor_fact){.kind = its_kind, .values = {__VA_ARGS__}})
#define NUMBER(format, value) rn_label_printf(format, value).text

/* Returns NULL if it does not load, and then the library's error message holds the cause. */
static rn_shared *try_loading(const char *path) {
    rn_shared *library;
    return rn_shared_load(path, &library) ? NULL : library;
}

/* ---- A session ---- */

static const char graph_source[] = "input x: f32[1, 4, 4, 4]\n"
                                   "products = x @ x\n"
                                   "convolutions = conv2d(x, reshape(x, [4, 4, 4, 1]), strides=1, "
                                   "padding=\"VALID\")\n"
                                   "pooling = max_pool(x, ksize=2, strides=2, padding=\"VALID\")\n"
                                   "random = random_normal([4])\n"
                                   "others = tanh(x)\n";

enum { CUBLAS = 1, CUDNN, CURAND, NVRTC }; /* indices for rn_session_library */

static const struct {
    const char *node, *work;
    size_t library;
} ops[] = {{"products", "matrix products", CUBLAS},
           {"convolutions", "convolutions", CUDNN},
           {"pooling", "pooling", NVRTC},
           {"random", "random numbers", CURAND},
           {"others", "elementwise and other ops", NVRTC}};

typedef struct session_probe {
    FILE *out;
    rn_session *session;
    const char *library; /* the library to blame for a crash */
    char *path;          /* the copy that is being tried, or NULL */
} session_probe;

static void step(const session_probe *p, const char *doing) {
    SEND(p->out, KIND_step, [FIELD_library] = p->library, [FIELD_path] = p->path ? p->path : "",
         [FIELD_doing] = doing);
}

static void blame(session_probe *p, const char *library, const char *path, const char *doing) {
    rn_free(p->path);
    p->library = library;
    p->path = *path ? cli_copy(path, strlen(path)) : NULL;
    step(p, doing);
}

/* The loader logs what it is about to do. After a crash, that is the only clue to the cause. */
static void follow_log(void *context, rn_log_level level, const char *line) {
    session_probe *p = context;
    if (doctor_starts(line, "Trying "))
        blame(p, p->library, line + strlen("Trying "), "when tried");
    if (doctor_starts(line, "Calling "))
        step(p, rn_label_printf("in %s", line + strlen("Calling ")).text);
    if (doctor_starts(line, "Skipping device "))
        SEND(p->out,
             KIND_warning, [FIELD_reason] = line + strlen("Skipping "), [FIELD_skipped] = "yes");
    else if (level == RN_LOG_WARNING && strstr(line, " does not work on /"))
        SEND(p->out, KIND_warning, [FIELD_reason] = line);
}

static bool open_session(const doctor_request *request, session_probe *p) {
    /* These override the options that would hide the real machine, or write files on it. */
    const char *const settings[][2] = {{"cache_dir", "off"},       {"log", "debug"},
                                       {"soft_placement", "true"}, {"placement", "gpu-first"},
                                       {"sim_gpus", "0"},          {"disable", request->disable}};
    rn_options *options = request->context->options;
    for (size_t i = 0; i < RN_COUNT(settings); i++)
        (void)rn_options_set(options, settings[i][0], settings[i][1]);
    rn_options_set_log_callback(options, follow_log, p);
    rn_graph *graph;
    blame(p, "cuda", "", "while starting");
    bool opened = rn_graph_parse(graph_source, &graph) == RN_OK &&
                  rn_session_create(graph, options, &p->session) == RN_OK;
    if (!opened)
        SEND(p->out, KIND_crash, [FIELD_unstarted] = rn_error_message());
    rn_graph_free(graph);
    return opened;
}

static void send_device(const session_probe *p, const rn_device_info *device, const char *error) {
    int capability = device->compute_capability;
    SEND(p->out, KIND_device, [FIELD_name] = device->name, [FIELD_type] = device->type,
         [FIELD_description] = device->description, [FIELD_pci_bus_id] = device->pci_bus_id,
         [FIELD_compute_capability] =
             capability ? rn_label_printf("%d.%d", capability / 10, capability % 10).text : "",
         [FIELD_processors] = NUMBER("%d", device->processors),
         [FIELD_clock_mhz] = NUMBER("%d", device->clock_mhz),
         [FIELD_memory_bytes] = NUMBER("%" PRIu64, device->memory_bytes),
         [FIELD_bandwidth] = NUMBER("%.0f", device->bandwidth),
         [FIELD_simulated] = device->simulated ? "yes" : "",
         [FIELD_memory] = rn_bytes_label(device->memory_bytes).text, [FIELD_reason] = error);
}

/* Allocating a tensor creates a CUDA context, which can fail even on a GPU that is listed. */
static void try_devices(session_probe *p) {
    const rn_device_info *device;
    for (size_t i = 0; (device = rn_session_device(p->session, 0, i)); i++) {
        rn_tensor *tensor;
        blame(p, "cuda", rn_session_library(p->session, 0)->path,
              rn_label_printf("while starting %s", device->name).text);
        rn_status status = rn_tensor_create_on(p->session, device->name, RN_F32, 0, NULL, &tensor);
        send_device(p, device, status ? rn_error_message() : "");
        rn_tensor_free(tensor);
    }
}

/* Returns the name of the kernels that OpenBLAS chose for this processor. */
static const char *kernels_of(const rn_library_info *library) {
    if (strcmp(library->name, "openblas") != 0 || strcmp(library->status, "ok") != 0)
        return "";
    rn_shared *loaded = try_loading(library->path);
    rn_function *name = loaded ? rn_shared_function(loaded, "openblas_get_corename") : NULL;
    if (loaded && !name)
        name = rn_shared_function(loaded, "openblas_get_corename64_");
    return name ? ((const char *(*)(void))name)() : "";
}

static void try_libraries(session_probe *p) {
    for (size_t i = 0; *doctor_families[i].work; i++) {
        blame(p, doctor_families[i].name, "", "while being looked for");
        const rn_library_info *library = rn_session_library(p->session, i);
        if (!library)
            return;
        SEND(p->out,
             KIND_library, [FIELD_library] = library->name, [FIELD_status] = library->status,
             [FIELD_path] = library->path, [FIELD_version] = library->version,
             [FIELD_reason] = library->reason, [FIELD_kernels] = kernels_of(library));
        for (const rn_library_info *copy = library->next; copy; copy = copy->next)
            SEND(p->out, KIND_copy, [FIELD_library] = copy->name, [FIELD_status] = copy->status,
                 [FIELD_path] = copy->path, [FIELD_version] = copy->version,
                 [FIELD_reason] = copy->reason);
    }
}

static void place_op(session_probe *p, size_t index, const rn_tensor *x) {
    rn_report *report;
    const rn_library_info *library = rn_session_library(p->session, ops[index].library);
    if (!library)
        return;
    blame(p, library->name, library->path,
          rn_label_printf("while preparing %s", ops[index].work).text);
    if (rn_session_explain(p->session, &(rn_feed){"x", x}, 1, &(rn_fetch){ops[index].node, NULL}, 1,
                           &report))
        SEND(p->out, KIND_op, [FIELD_work] = ops[index].work, [FIELD_error] = rn_error_message());
    const rn_placement_info *op;
    for (size_t i = 0; (op = rn_report_placement(report, i)); i++)
        if (strcmp(op->name, ops[index].node) == 0)
            SEND(p->out, KIND_op, [FIELD_work] = ops[index].work, [FIELD_device] = op->device,
                 [FIELD_kernel] = op->kernel, [FIELD_reason] = op->reason);
    rn_report_free(report);
}

void doctor_probe_session(const doctor_request *request, FILE *out) {
    session_probe p = {.out = out};
    rn_tensor *x;
    if (open_session(request, &p) && !rn_tensor_create(RN_F32, 4, (int64_t[]){1, 4, 4, 4}, &x)) {
        try_devices(&p);
        try_libraries(&p);
        for (size_t i = 0; i < RN_COUNT(ops); i++)
            place_op(&p, i, x);
    }
    rn_free(p.path);
}

void doctor_probe_unmasked(const doctor_request *request, FILE *out) {
    session_probe p = {.out = out};
    cli_set_variable("CUDA_VISIBLE_DEVICES", NULL);
    if (open_session(request, &p))
        for (size_t i = 0; rn_session_device(p.session, 1, i); i++)
            send_device(&p, rn_session_device(p.session, 1, i), "");
    rn_free(p.path);
}

/* ---- Any file ---- */

/* Returns the status of the library's version function. */
static int ask_version(doctor_versioning versioning, rn_function *function, rn_label *out) {
    int n[3] = {0}, status = 0;
    if (versioning == DOCTOR_BY_PROPERTY)
        for (int i = 0; i < 3 && !status; i++)
            status = ((int (*)(int, int *))function)(i, &n[i]);
    else if (versioning == DOCTOR_BY_PAIR)
        status = ((int (*)(int *, int *))function)(n, n + 1);
    else
        status = ((int (*)(int *))function)(n);

    int unit = n[0] < 10000 ? 1000 : 10000; /* NCCL widened its minor version at 2.9 */
    if (status)
        return status;
    if (versioning == DOCTOR_BY_PROPERTY)
        *out = rn_label_printf("%d.%d.%d", n[0], n[1], n[2]);
    else if (versioning == DOCTOR_BY_PAIR)
        *out = rn_label_printf("%d.%d", n[0], n[1]);
    else if (versioning == DOCTOR_AS_CUDA)
        *out = rn_label_printf("%d.%d", n[0] / 1000, n[0] % 1000 / 10);
    else
        *out = rn_label_printf("%d.%d.%d", n[0] / unit, n[0] % unit / 100, n[0] % 100);
    return 0;
}

void doctor_probe_file(const doctor_request *request, FILE *out) {
    doctor_evidence *evidence = request->context->evidence;
    const char *neighbours = doctor_get(request->file, FIELD_neighbours);
    /* The list is loaded in reverse, because a library names a dependency before that one's
     * dependencies. */
    for (const char *at = neighbours + strlen(neighbours); at > neighbours; at--)
        if (at[-1] == '\n') {
            const char *rest = at;
            (void)try_loading(doctor_next_item(evidence, &rest, "\n"));
        }
    rn_shared *library = try_loading(doctor_get(request->file, FIELD_path));
    const doctor_family *family = doctor_family_of(evidence, doctor_get(request->file, FIELD_file));
    rn_function *function = library && family && family->versioning
                                ? rn_shared_function(library, family->function)
                                : NULL;
    rn_label version = {""};
    int code = function ? ask_version(family->versioning, function, &version) : 0;
    SEND(out, KIND_load, [FIELD_reason] = library ? "" : rn_error_message(),
         [FIELD_version] = version.text, [FIELD_code] = code ? NUMBER("%d", code) : "");
}

void doctor_probe_start(const doctor_request *request, FILE *out) {
    rn_shared *driver = try_loading(doctor_get(request->file, FIELD_path));
    rn_function *init = driver ? rn_shared_function(driver, "cuInit") : NULL;
    if (!init)
        return;
    SEND(out, KIND_step, [FIELD_doing] = "in cuInit");
    int code = ((int (*)(unsigned))init)(0);
    if (code)
        SEND(out, KIND_start, [FIELD_code] = NUMBER("%d", code),
             [FIELD_reason] = NUMBER("cuInit failed with error %d", code));
}
