/* The speeds of devices, and the work in a kernel. */
#include "devices/model.h"

#include <math.h>

#include "ops/attention.h"

rn_speeds rn_cpu_speeds(int threads) {
    /* Threads share the memory bus, so four have about twice the bandwidth of one. */
    return (rn_speeds){.flops = 50e9 * threads,
                       .f64_flops = 25e9 * threads,
                       .bandwidth = 10e9 * sqrt(threads),
                       .kernel_latency = 0.1e-6};
}

/* Each row holds from its compute capability up to the next. Lanes are those of one
 * multiprocessor, and the bus is the widest PCI Express of its day. */
static const struct generation {
    int capability, lanes, f64_lanes;
    double bus;
} generations[] = {
    {0, 128, 4, 16e9},  {60, 64, 32, 16e9},  {61, 128, 4, 16e9},
    {70, 64, 32, 16e9}, {75, 64, 2, 16e9},   {80, 64, 32, 32e9},
    {86, 128, 2, 32e9}, {90, 128, 64, 64e9}, {110, 128, 2, 64e9},
};

static double known_or(double figure, double guess) {
    return figure > 0 ? figure : guess;
}

rn_speeds rn_gpu_speeds(const rn_device_info *info) {
    const struct generation *generation = &generations[RN_COUNT(generations) - 1];
    while (generation->capability > info->compute_capability)
        generation--;
    /* A lane multiplies and adds once a cycle. */
    double lane_flops = 2e6 * known_or(info->clock_mhz, 1500) * known_or(info->processors, 1);
    return (rn_speeds){.flops = lane_flops * generation->lanes,
                       .f64_flops = lane_flops * generation->f64_lanes,
                       .bandwidth = known_or(info->bandwidth, 300e9),
                       .bus = known_or(info->bus_bandwidth, generation->bus),
                       .kernel_latency = 2e-6,
                       .copy_latency = 2e-6,
                       .launch = 5e-6,
                       .wait = 5e-6,
                       .start_up = 0.9}; /* measured on an H100, with all the libraries */
}

static double code_flops(const rn_instr *instrs, int length) {
    enum { FUNCTION_FLOPS = 20 };
    double flops = 0;
    for (int i = 0; i < length; i++) {
        int opcode = instrs[i].opcode;
        bool is_function = (opcode >= RN_EW_SQRT && opcode <= RN_EW_SIGMOID) ||
                           opcode == RN_EW_POW || opcode == RN_EW_ATAN2;
        if (opcode > RN_EW_STORE)
            flops += is_function ? FUNCTION_FLOPS : 1;
    }
    return flops;
}

static double window_cells(const rn_image_desc *image) {
    return (double)image->batch * (double)image->rows.output * (double)image->columns.output *
           (double)image->rows.size * (double)image->columns.size;
}

/* Two products, and a softmax of the scores between them. */
static double attention_flops(const rn_attention_desc *attention, double softmax_flops) {
    double scores = (double)rn_shape_count(&attention->batch) * (double)attention->heads *
                    (double)attention->queries * (double)attention->keys;
    return scores * (2 * (double)(attention->size + attention->value_size) + softmax_flops);
}

static double kernel_flops(const rn_kernel_desc *desc) {
    /* For each element of the largest operand, besides the one that every family spends. */
    static const double extra[RN_FAMILY_COUNT] = {
        [RN_NORMALIZE] = 25, [RN_TOP_K] = 50, [RN_RANDOM] = 100};
    const rn_image_desc *image = &desc->image;
    double results = (double)desc->operands[desc->input_count].count, largest = results;
    for (int i = 0; i < desc->input_count; i++)
        largest = fmax(largest, (double)desc->operands[i].count);
    double code = results * code_flops(desc->code, desc->code_length) +
                  largest * code_flops(desc->prologue.instrs, desc->prologue.length);
    switch (desc->family) {
    case RN_MAP:
        return code;
    case RN_GATHER:
        return results;
    case RN_MATMUL:
        return code + 2 * results * (double)desc->matmul.k;
    case RN_ATTENTION:
        return attention_flops(&desc->attention, 1 + extra[RN_NORMALIZE]);
    case RN_CONV:
    case RN_CONV_INPUT_GRAD:
    case RN_CONV_FILTER_GRAD:
        return code + 2 * window_cells(image) * (double)image->channels *
                          (double)image->out_channels / (double)image->groups;
    case RN_POOL:
    case RN_POOL_GRAD:
        return code + window_cells(image) * (double)image->channels;
    default:
        return code + largest * (1 + extra[desc->family]);
    }
}

/* Its inputs may be small parts of their buffers, as one layer's keys are of a cache. */
static double attention_bytes(const rn_kernel_desc *desc) {
    const rn_attention_layout layout = rn_attention_layout_of(desc);
    double bytes = 0;
    for (int i = 0; i <= desc->input_count; i++) {
        double visited = (double)rn_shape_count(&layout.heads.shape) *
                         (double)layout.matrices[i].rows * (double)layout.matrices[i].columns;
        bytes += fmin(visited, (double)desc->operands[i].count) *
                 (double)rn_dtype_size(desc->operands[i].dtype);
    }
    return bytes;
}

static double kernel_bytes(const rn_kernel_desc *desc) {
    if (desc->family == RN_ATTENTION)
        return attention_bytes(desc);
    /* A slice or a gather reads no more elements than it writes. */
    bool picks = desc->family == RN_MAP || desc->family == RN_GATHER;
    int64_t most = picks ? desc->operands[desc->input_count].count : INT64_MAX;
    if (desc->family == RN_SCATTER && desc->gather.is_in_place)
        most = desc->operands[0].count;
    double bytes = 0;
    for (int i = 0; i < desc->input_count + desc->output_count; i++)
        bytes += (double)RN_MIN(desc->operands[i].count, most) *
                 (double)rn_dtype_size(desc->operands[i].dtype);
    return bytes;
}

double rn_model_traffic(const rn_speeds *speeds, double bytes) {
    return speeds->kernel_latency + bytes / speeds->bandwidth;
}

double rn_model_kernel(const rn_speeds *speeds, const rn_kernel_desc *desc) {
    double rate = desc->operands[0].dtype == RN_F64 ? speeds->f64_flops : speeds->flops;
    return fmax(speeds->kernel_latency + kernel_flops(desc) / rate,
                rn_model_traffic(speeds, kernel_bytes(desc)));
}

double rn_model_copy(const rn_speeds *gpu, size_t bytes) {
    return gpu->copy_latency + (double)bytes / gpu->bus;
}
