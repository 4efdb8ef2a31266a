/* What a kernel costs: a roofline with a third bound, for small work.
 *
 * A GPU's kernel takes a latency, and then the longest of three times: for its arithmetic, for its
 * traffic with memory, and for its depth, which is the sum that each result has to wait for however
 * many lanes are idle. The three overlap imperfectly, so they are added as the sides of a box are
 * to its diagonal. The kernel is priced by the route that CUDA would take for it.
 *
 * The constants of libraries are rounded from a least-squares fit to ResNet-50's layers on an H100.
 * Those of our own kernels were chosen to suit its attention and its networks at batch 1. */
#include <math.h>

#include "devices/cuda/routes/as_product.h"
#include "devices/model.h"
#include "ops/attention.h"

/* ---- The work in a kernel ---- */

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
    if (attention->causal && attention->queries <= attention->keys)
        scores *= 1 - (double)(attention->queries - 1) / 2 / (double)attention->keys;
    return scores * (2 * (double)(attention->size + attention->value_size) + softmax_flops);
}

/* A map's come from its shape, as cost placement leaves out the operands that fusion will. */
static double results_of(const rn_kernel_desc *desc) {
    return (double)(desc->family == RN_MAP ? rn_shape_count(&desc->map)
                                           : desc->operands[desc->input_count].count);
}

static double kernel_flops(const rn_kernel_desc *desc) {
    /* For each element of the largest operand, besides the one that every family spends. */
    static const double extra[RN_FAMILY_COUNT] = {
        [RN_NORMALIZE] = 25, [RN_TOP_K] = 50, [RN_RANDOM] = 100};
    const rn_image_desc *image = &desc->image;
    double results = results_of(desc), largest = results;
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
    case RN_INTEGER_MATMUL:
    case RN_NARROW_MATMUL:
        return code + 2 * results * (double)desc->matmul.k;
    case RN_ATTENTION:
        return attention_flops(&desc->attention, 1 + extra[RN_NORMALIZE]);
    case RN_CONV:
    case RN_INTEGER_CONV:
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

/* The bytes that it reads or writes of one operand, which may be a small part of a buffer, as one
 * layer's keys are of a cache. A slice or a gather reads no more elements than it writes. */
static double operand_bytes(const rn_kernel_desc *desc, int i) {
    double count = (double)desc->operands[i].count;
    if (desc->family == RN_ATTENTION) {
        const rn_attention_layout layout = rn_attention_layout_of(desc);
        count =
            fmin(count, (double)rn_shape_count(&layout.heads.shape) *
                            (double)layout.matrices[i].rows * (double)layout.matrices[i].columns);
    } else if (desc->family == RN_MATMUL && i < 2) {
        const rn_matmul_desc *p = &desc->matmul;
        count = fmin(count,
                     (double)rn_shape_count(&p->batch) * (double)p->k * (double)(i ? p->n : p->m));
    } else if (desc->family == RN_SCATTER && desc->gather.is_in_place) {
        count = fmin(count, (double)desc->operands[0].count);
    } else if (desc->family == RN_MAP || desc->family == RN_GATHER || desc->family == RN_ASSEMBLE ||
               desc->family == RN_MATMUL) {
        count = fmin(count, results_of(desc));
    }
    return count * (double)rn_dtype_size(desc->operands[i].dtype);
}

typedef struct traffic {
    double reads, constants, writes;
} traffic;

static traffic traffic_of(const rn_kernel_desc *desc) {
    traffic bytes = {0};
    for (int i = 0; i < rn_kernel_operand_count(desc); i++) {
        if (i >= desc->input_count)
            bytes.writes += operand_bytes(desc, i);
        else if (i < 32 && desc->constant_inputs >> i & 1)
            bytes.constants += operand_bytes(desc, i);
        else
            bytes.reads += operand_bytes(desc, i);
    }
    return bytes;
}

/* Work that would take `seconds` at the full rate falls short of it, while the units fill and
 * drain. It attains half of the rate when `seconds` is `half`. */
static double with_ramp(double seconds, double half) {
    return seconds + sqrt(seconds * half);
}

/* ---- The CPU ---- */

/* Its threads take time to gather, so small work is left to one. */
static double cpu_seconds(const rn_speeds *cpu, const rn_kernel_desc *desc) {
    const double half_for_each_thread = 3.3e-6; /* from x @ x on 16 threads, at 128 and 256 */
    rn_math_unit unit = desc->operands[0].dtype == RN_F64 ? RN_UNIT_F64 : RN_UNIT_F32;
    double ideal = kernel_flops(desc) / cpu->flops[unit];
    double arithmetic = fmin(ideal * cpu->processors,
                             with_ramp(ideal, half_for_each_thread * (cpu->processors - 1)));
    traffic bytes = traffic_of(desc);
    return fmax(cpu->kernel_latency + arithmetic,
                rn_model_traffic(cpu, bytes.reads + bytes.constants + bytes.writes));
}

/* ---- A GPU ---- */

#define PRODUCT_RAMP 2.5e-6

typedef struct bounds {
    double latency, arithmetic, depth;
    traffic bytes;
} bounds;

/* `seconds` is for a sum of 1,024 terms. A long one is split among blocks, up to a point. */
static double depth_of(const rn_speeds *gpu, double seconds, int64_t terms) {
    enum { LONGEST = 16384 };
    return seconds * gpu->clock_ratio * sqrt((double)RN_MIN(terms, LONGEST) / 1024);
}

/* What the last kernel wrote is still in the level-2 cache, if all that this one touches fits.
 * Weights are not, as a whole network has gone by since they were read. */
static double gpu_seconds(const rn_speeds *gpu, bounds b) {
    double all = b.bytes.reads + b.bytes.constants + b.bytes.writes;
    double memory = (all < 0.8 * gpu->cache_bytes ? all - b.bytes.reads : all) / gpu->bandwidth;
    memory = with_ramp(memory, 0.15e-6);
    return b.latency + sqrt(b.arithmetic * b.arithmetic + memory * memory + b.depth * b.depth);
}

static rn_math_unit unit_of(const rn_speeds *gpu, rn_dtype dtype) {
    if (dtype == RN_F16 || (dtype == RN_BF16 && gpu->capability >= RN_CUDA_AMPERE))
        return RN_UNIT_F16;
    if (dtype == RN_F32 && gpu->tf32)
        return RN_UNIT_TF32;
    return dtype == RN_F64 ? RN_UNIT_F64 : RN_UNIT_F32;
}

/* How many terms the longest sum has. */
static int64_t terms_of(const rn_kernel_desc *desc) {
    switch (desc->family) {
    case RN_MATMUL:
    case RN_INTEGER_MATMUL:
    case RN_NARROW_MATMUL:
        return desc->matmul.k;
    case RN_CONV:
    case RN_INTEGER_CONV:
    case RN_CONV_INPUT_GRAD:
        return rn_cuda_taps(&desc->image);
    case RN_POOL:
        return desc->image.rows.size * desc->image.columns.size;
    case RN_CONV_FILTER_GRAD:
        return rn_cuda_pixels(&desc->image);
    case RN_REDUCE:
    case RN_ARG_REDUCE:
    case RN_SCAN:
    case RN_NORMALIZE:
        return desc->axis.length;
    default:
        return 0;
    }
}

static double at_least(int64_t tile, int64_t size) {
    return fmax((double)tile / (double)size, 1);
}

/* A library works in whole tiles, and so wastes what a narrow product leaves empty. */
static double waste_of(const rn_kernel_desc *desc, bool on_tensor_cores, bool is_cudnn) {
    enum { TILE = 32, TENSOR_TILE = 104, CHANNELS = 8, TENSOR_CHANNELS = 20 };
    int64_t wide = on_tensor_cores ? TENSOR_TILE : TILE;
    if (!rn_family_has_windows(desc->family)) {
        int64_t rows = desc->operands[desc->input_count].count / desc->matmul.n;
        return at_least(TILE / 4, rows) * at_least(wide, desc->matmul.n);
    }
    int64_t channels = !is_cudnn ? 1 : on_tensor_cores ? TENSOR_CHANNELS : CHANNELS;
    return at_least(wide, desc->image.out_channels) * at_least(channels, desc->image.channels);
}

static bounds of_library_product(const rn_speeds *gpu, const rn_kernel_desc *desc, bool is_cudnn) {
    static const double depths[RN_UNITS] = {5.9e-6, 5.9e-6, 3.6e-6, 2.1e-6};
    rn_math_unit unit = unit_of(gpu, desc->operands[0].dtype);
    double flops = kernel_flops(desc) * waste_of(desc, unit >= RN_UNIT_TF32, is_cudnn);
    traffic bytes = traffic_of(desc);
    bytes.writes *= 1.15; /* it writes tile by tile, and so less evenly than our kernels */
    return (bounds){.latency = 2.7e-6,
                    .arithmetic = with_ramp(flops / gpu->flops[unit], PRODUCT_RAMP),
                    .depth = depth_of(gpu, depths[unit] * (is_cudnn ? 1.85 : 1), terms_of(desc)),
                    .bytes = bytes};
}

/* Our kernels for attention attain these shares of a library's rate. */
static bounds of_attention(const rn_speeds *gpu, const rn_kernel_desc *desc) {
    bool on_tensor_cores = unit_of(gpu, desc->operands[0].dtype) == RN_UNIT_F16;
    double rate = on_tensor_cores ? 0.3 * gpu->flops[RN_UNIT_F16] : 0.6 * gpu->flops[RN_UNIT_F32];
    double depth = desc->attention.queries == 1 ? 8e-6 : on_tensor_cores ? 13e-6 : 28e-6;
    return (bounds){.latency = gpu->kernel_latency,
                    .arithmetic = with_ramp(kernel_flops(desc) / rate, PRODUCT_RAMP),
                    .depth = depth_of(gpu, depth, desc->attention.keys),
                    .bytes = traffic_of(desc)};
}

/* They use no tensor cores, and their products attain half of a library's rate. */
static bounds of_our_kernel(const rn_speeds *gpu, const rn_kernel_desc *desc) {
    rn_math_unit unit = desc->operands[0].dtype == RN_F64 ? RN_UNIT_F64 : RN_UNIT_F32;
    double seconds = kernel_flops(desc) / gpu->flops[unit];
    /* These two factors follow PyTorch's kernels, as ours have not been timed. */
    traffic bytes = traffic_of(desc);
    bytes.reads *= desc->family == RN_SCAN ? 2.4 : 1;
    seconds *= desc->family == RN_TOP_K ? 14 : 1;
    bool is_window = rn_family_has_windows(desc->family);
    if (is_window || rn_family_is_product(desc->family))
        seconds = with_ramp(2 * seconds, is_window ? PRODUCT_RAMP : 0);
    /* A thread runs its elementwise program one operation after another. */
    double program = desc->family == RN_MAP ? code_flops(desc->code, desc->code_length) * 4e-9 : 0;
    return (bounds){.latency = gpu->kernel_latency,
                    .arithmetic = seconds,
                    .depth = program + depth_of(gpu, is_window ? 26e-6 : 1.7e-6, terms_of(desc)),
                    .bytes = bytes};
}

/* One of our kernels writes the patches, which the product then reads in place of the images. */
static double write_patches(const rn_speeds *gpu, const rn_kernel_desc *desc, bounds *product) {
    double images = operand_bytes(desc, 0);
    double patches = (double)rn_cuda_pixels(&desc->image) * (double)rn_cuda_taps(&desc->image) *
                     (double)rn_dtype_size(desc->operands[0].dtype);
    product->bytes.reads = fmax(product->bytes.reads - images, 0) + patches;
    return gpu_seconds(gpu, (bounds){.latency = gpu->kernel_latency,
                                     .bytes = {.reads = fmin(images, patches), .writes = patches}});
}

/* Most sizes are arguments of a generated kernel, so its code follows from the rest. */
static uint32_t code_of(const rn_kernel_desc *desc) {
    rn_fingerprint id = {.low = (uint64_t)desc->family << 8 | desc->operands[0].dtype};
    rn_fingerprint_add_int(&id, terms_of(desc));
    for (int i = 0; i < desc->code_length; i++)
        rn_fingerprint_add_int(&id, desc->code[i].opcode);
    return (uint32_t)id.low | 1;
}

static rn_cost gpu_cost(const rn_speeds *gpu, const rn_kernel_desc *desc) {
    const double cudnn_call = 45e-6; /* the geometric mean of the 15 to 140 us that were measured */
    const rn_cuda_card card = {.capability = gpu->capability,
                               .processors = gpu->processors,
                               .tf32 = gpu->tf32,
                               .is_plain = gpu->is_plain,
                               .memory_limit = UINT64_MAX};
    const rn_cuda_route *route;
    rn_cost cost = {.launch = gpu->launch};
    if (!rn_cuda_choose_route(NULL, &card, &(rn_cuda_inquiry){0}, desc, &route)) {
        cost.libraries = route->wants | route->needs;
        cost.code = route->generate ? code_of(desc) : 0;
    }
    bool is_cudnn = cost.libraries & RN_LIBRARY_CUDNN;
    bool is_product = desc->family != RN_POOL && !rn_family_is_integer_product(desc->family);
    bounds b;
    if (is_product && (is_cudnn || cost.libraries & RN_LIBRARY_CUBLAS))
        b = of_library_product(gpu, desc, is_cudnn);
    else
        b = desc->family == RN_ATTENTION ? of_attention(gpu, desc) : of_our_kernel(gpu, desc);
    if (cost.code && cost.libraries & RN_LIBRARY_CUBLAS && rn_family_has_windows(desc->family))
        cost.busy = write_patches(gpu, desc, &b);
    cost.busy += gpu_seconds(gpu, b);
    cost.launch = is_cudnn ? cudnn_call : cost.launch;
    return cost;
}

rn_cost rn_model_kernel(const rn_speeds *speeds, const rn_kernel_desc *desc) {
    return speeds->capability ? gpu_cost(speeds, desc)
                              : (rn_cost){.busy = cpu_seconds(speeds, desc)};
}
