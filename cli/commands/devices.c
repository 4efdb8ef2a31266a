/* runnel devices: opens every library, and lists the devices and the libraries. */
#include <inttypes.h>
#include <string.h>

#include "cli/io/json.h"
#include "cli/ui/command.h"
#include "cli/ui/console.h"

/* Accepts "8.6", "8" and "86". */
static cli_status read_capability(const cli_call *call, int *capability) {
    const char *text = cli_value(call, "min-compute-capability");
    if (!text)
        return CLI_DONE;
    const char *point = strchr(text, '.');
    int64_t major, minor = 0;
    if (!cli_parse_count(rn_label_printf("%.*s", (int)strcspn(text, "."), text).text, &major) ||
        major > 999 || (point && (!cli_parse_count(point + 1, &minor) || point[2])))
        return cli_misuse("--min-compute-capability takes a version such as 8.6, not '%s'", text);
    *capability = (int)(point || major < 20 ? major * 10 + minor : major);
    return CLI_DONE;
}

static rn_label capability_of(const rn_device_info *device) {
    return rn_label_printf("%d.%d", device->compute_capability / 10,
                           device->compute_capability % 10);
}

static rn_label properties_of(const rn_device_info *device) {
    bool gpu = device->compute_capability > 0;
    rn_label label = {""};
    if (gpu)
        label = rn_label_printf("compute capability %s, ", capability_of(device).text);
    rn_label_append(&label, "%d %s%s", device->processors, gpu ? "multiprocessor" : "thread",
                    cli_plural((uint64_t)device->processors));
    if (device->clock_mhz)
        rn_label_append(&label, " at %d MHz", device->clock_mhz);
    rn_label_append(&label, ", %s", rn_bytes_label(device->memory_bytes).text);
    if (device->bandwidth > 0)
        rn_label_append(&label, " at %.0f GB/s", device->bandwidth / 1e9);
    if (*device->pci_bus_id)
        rn_label_append(&label, ", PCI %s", device->pci_bus_id);
    return label;
}

static void print_tables(rn_session *session, int capability) {
    cli_print_heading("Devices", true);
    cli_grid grid = {.alignment = "lll"};
    const rn_device_info *device;
    for (size_t i = 0; (device = rn_session_device(session, capability, i)); i++) {
        cli_grid_add(&grid, "%s", device->name);
        cli_grid_add(&grid, "%s", device->description);
        cli_grid_add(&grid, "%s", properties_of(device).text);
    }
    if (!rn_session_device(session, capability, 0))
        puts("  none");
    cli_grid_flush(&grid);

    cli_print_heading("Libraries", false);
    grid.alignment = "llll";
    const rn_library_info *library;
    for (size_t i = 0; (library = rn_session_library(session, i)); i++) {
        cli_grid_add(&grid, "%s", library->name);
        cli_grid_add(&grid, "%s", library->status);
        cli_grid_add(&grid, "%s", library->version);
        cli_grid_add(&grid, "%s", *library->reason ? library->reason : library->path);
    }
    cli_grid_flush(&grid);
}

static void write_device(cli_json *json, const rn_device_info *device) {
    cli_json_open_line(json, NULL, '{');
    cli_json_string(json, "name", "%s", device->name);
    cli_json_string(json, "type", "%s", device->type);
    cli_json_string(json, "description", "%s", device->description);
    cli_json_string(json, "pci_bus_id", "%s", device->pci_bus_id);
    cli_json_string(json, "compute_capability", "%s",
                    device->compute_capability ? capability_of(device).text : "");
    cli_json_number(json, "processors", "%d", device->processors);
    cli_json_number(json, "clock_mhz", "%d", device->clock_mhz);
    cli_json_number(json, "memory_bytes", "%" PRIu64, device->memory_bytes);
    cli_json_number(json, "bandwidth", "%.0f", device->bandwidth);
    cli_json_bool(json, "simulated", device->simulated);
    cli_json_close(json, '}');
}

static void write_library(cli_json *json, const rn_library_info *library) {
    cli_json_open_line(json, NULL, '{');
    cli_json_string(json, "name", "%s", library->name);
    cli_json_string(json, "status", "%s", library->status);
    cli_json_string(json, "path", "%s", library->path);
    cli_json_string(json, "version", "%s", library->version);
    cli_json_string(json, "reason", "%s", library->reason);
    cli_json_close(json, '}');
}

static void print_json(rn_session *session, int capability) {
    cli_json json = {.indent = 2};
    cli_json_open(&json, NULL, '{');
    cli_json_open_line(&json, "devices", '[');
    for (size_t i = 0; rn_session_device(session, capability, i); i++)
        write_device(&json, rn_session_device(session, capability, i));
    cli_json_close_line(&json, ']');
    cli_json_open_line(&json, "libraries", '[');
    for (size_t i = 0; rn_session_library(session, i); i++)
        write_library(&json, rn_session_library(session, i));
    cli_json_close_line(&json, ']');
    cli_json_close_line(&json, '}');
    fputs(json.text.chars, stdout);
    rn_text_release(&json.text);
}

static cli_status devices(const cli_call *call) {
    int capability = 0;
    CLI_TRY(read_capability(call, &capability));
    rn_graph *graph;
    rn_session *session = NULL;
    rn_status status = rn_graph_create(&graph);
    if (!status)
        status = rn_session_create(graph, call->options, &session);
    rn_graph_free(graph);
    CLI_TRY(cli_check(status));
    /* Opening a library writes to the log, so all are opened before the lists are printed. */
    for (size_t i = 0; rn_session_library(session, i);)
        i++;
    if (cli_is_set(call, "json"))
        print_json(session, capability);
    else
        print_tables(session, capability);
    rn_session_free(session);
    return CLI_DONE;
}

static const cli_flag flags[] = {
    {"json", NULL, "Print JSON"},
    {"min-compute-capability", "X.Y", "List only the GPUs of at least that compute capability"},
    {0},
};

const cli_command cli_devices = {
    .name = "devices",
    .summary = "Open every library, and list the devices and the libraries",
    .flags = flags,
    .takes_options = true,
    .run = devices,
};
