/* Synthetic feeds, for commands that need a model's shapes but no data. */
#include "cli/commands/job/placeholders.h"

#include <string.h>

#include "cli/io/tensors.h"

static int axis_named(const rn_value *value, const char *name) {
    for (int axis = 0; axis < rn_value_rank(value); axis++) {
        const char *own = rn_value_dim_name(value, axis);
        if (own && strcmp(own, name) == 0)
            return axis;
    }
    return -1;
}

static bool split_dim_flag(const char *text, rn_label *name, int64_t *size) {
    size_t length = strcspn(text, "=");
    *name = rn_label_printf("%.*s", (int)length, text);
    return text[length] && cli_parse_count(text + length + 1, size);
}

static cli_status check_dim_flag(const rn_graph *graph, const char *text) {
    rn_label name;
    int64_t size;
    if (!split_dim_flag(text, &name, &size))
        return cli_misuse("--dim takes NAME=N, not '%s'", text);
    rn_guess guess = {.typo = name.text};
    for (size_t i = 0; i < rn_graph_count(graph, RN_INPUTS); i++) {
        const rn_value *input = rn_graph_at(graph, RN_INPUTS, i);
        if (axis_named(input, name.text) >= 0)
            return CLI_DONE;
        for (int axis = 0; axis < rn_value_rank(input); axis++)
            if (rn_value_dim_name(input, axis))
                rn_guess_offer(&guess, rn_value_dim_name(input, axis));
    }
    return cli_fail("--dim: no input has a dimension named '%s'%s", name.text,
                    cli_guess_hint(&guess, "; 'runnel show' lists them").text);
}

/* Takes a named size from --dim, or else from a feed's shape. If neither has it, `size` is
 * unchanged. */
static void look_up_dim(const cli_job *job, const cli_call *call, const char *name, int64_t *size) {
    for (size_t i = 0; i < job->feed_count; i++) {
        int axis = axis_named(job->fed[i], name);
        if (axis >= 0 && axis < rn_tensor_rank(job->feeds[i].tensor))
            *size = rn_tensor_dims(job->feeds[i].tensor)[axis];
    }
    const char *text;
    for (size_t i = 0; (text = cli_value_at(call, "dim", i)); i++) {
        rn_label flagged;
        int64_t given;
        if (split_dim_flag(text, &flagged, &given) && strcmp(flagged.text, name) == 0)
            *size = given;
    }
}

/* Floats are spread over (0, 1) and bytes over 1 to 255. Other integers are 1, which is the
 * likeliest to be valid as an index, a size and a divisor. */
static cli_scalar made_up(rn_dtype dtype, size_t index) {
    uint64_t byte = ((uint32_t)index * 2654435761U >> 16) % 255 + 1;
    if (cli_is_float(dtype))
        return (cli_scalar){.f = (double)byte / 256};
    return (cli_scalar){.u = dtype == RN_U8 ? byte : 1};
}

static cli_status fill(rn_tensor *tensor) {
    enum { PERIOD = 1 << 20 }; /* the elements repeat after this many, as copying is faster */
    cli_scalar chunk[1024];
    size_t total = RN_MIN(rn_tensor_count(tensor), PERIOD);
    for (size_t first = 0; first < total; first += RN_COUNT(chunk)) {
        size_t count = RN_MIN(RN_COUNT(chunk), total - first);
        for (size_t i = 0; i < count; i++)
            chunk[i] = made_up(rn_tensor_dtype(tensor), first + i);
        CLI_TRY(cli_tensor_write(tensor, first, count, chunk));
    }
    char *data = rn_tensor_data(tensor);
    size_t bytes = cli_tensor_bytes(tensor),
           period = total * rn_dtype_size(rn_tensor_dtype(tensor));
    for (size_t done = period; done < bytes; done += period)
        memcpy(data + done, data, RN_MIN(period, bytes - done));
    return CLI_DONE;
}

static cli_status add_made_up(cli_job *job, const cli_call *call, const rn_value *value, int rank,
                              const int64_t *dims) {
    rn_dtype dtype = rn_value_dtype(value);
    bool is_meta = call->command->only_plans;
    rn_tensor *tensor;
    CLI_TRY(cli_check_in(rn_value_name(value),
                         is_meta ? rn_tensor_create_meta(dtype, rank, dims, -1, &tensor)
                                 : rn_tensor_create(dtype, rank, dims, &tensor)));
    cli_job_add_feed(job, value, tensor);
    return is_meta ? CLI_DONE : fill(tensor);
}

/* Accepts "1,224,224,3", "1x224x224x3", and "[]" for a scalar. */
static cli_status add_shaped(cli_job *job, const cli_call *call, const char *text) {
    static const char *const marks = "[], x";
    const rn_value *value;
    CLI_TRY(cli_job_find(job, "shape", text, &value));
    int64_t dims[RN_MAX_RANK];
    int rank = 0;
    for (const char *at = text + cli_job_name_length(job, text) + 1; *(at += strspn(at, marks));) {
        int length = (int)strcspn(at, marks);
        if (rank == RN_MAX_RANK ||
            !cli_parse_count(rn_label_printf("%.*s", length, at).text, &dims[rank++]))
            return cli_misuse("--shape takes up to %d sizes, as in x=1,224,224,3; not '%s'",
                              RN_MAX_RANK, text);
        at += length;
    }
    return add_made_up(job, call, value, rank, dims);
}

static cli_status add_placeholder(cli_job *job, const cli_call *call, const rn_value *input,
                                  int64_t batch_size) {
    int64_t dims[RN_MAX_RANK];
    for (int axis = 0; axis < rn_value_rank(input); axis++) {
        const char *name = rn_value_dim_name(input, axis);
        dims[axis] = rn_value_dim(input, axis);
        bool first = axis == 0 || (name && axis_named(input, name) == 0);
        if (dims[axis] == RN_UNKNOWN)
            dims[axis] = first ? batch_size : 1;
        if (name)
            look_up_dim(job, call, name, &dims[axis]);
    }
    return add_made_up(job, call, input, rn_value_rank(input), dims);
}

cli_status cli_add_placeholders(cli_job *job, const cli_call *call) {
    int64_t batch_size = 1;
    CLI_TRY(cli_count(call, "batch", 1, &batch_size));
    for (size_t i = 0; i < cli_value_count(call, "dim"); i++)
        CLI_TRY(check_dim_flag(job->graph, cli_value_at(call, "dim", i)));
    for (size_t i = 0; i < cli_value_count(call, "shape"); i++)
        CLI_TRY(add_shaped(job, call, cli_value_at(call, "shape", i)));
    for (size_t i = 0; i < rn_graph_count(job->graph, RN_INPUTS); i++) {
        const rn_value *input = rn_graph_at(job->graph, RN_INPUTS, i);
        if (cli_job_feed_of(job, input))
            continue;
        if (rn_value_rank(input) != RN_UNKNOWN)
            CLI_TRY(add_placeholder(job, call, input, batch_size));
        else if (!call->quiet)
            cli_say(RN_LOG_INFO, "'%s' may have any rank, so it is not made up without --shape",
                    rn_value_name(input));
    }
    return CLI_DONE;
}
