/* The routes of the families that follow or find indices.
 *
 * The limits between them are estimates from counts of instructions, and have not been measured.
 * The checks are of f32, so that they mostly compile the very kernel that is about to be used. */
#include "devices/cuda/routes/route.h"

#define PLAIN(title, generator) &(const rn_cuda_route)RN_CUDA_GENERATED(title, generator)
#define FAST(title, rule, generator, check_name, problem)                          \
    &(const rn_cuda_route) {                                                       \
        .name = "NVRTC " title, .takes = (rule), .needs = RN_LIBRARY_NVRTC,        \
        .generate = (generator),                                                   \
        .check = &(const rn_cuda_route_check){.name = (check_name),                \
                                              .problems = {{.desc = &(problem)}}}, \
    }

rn_cuda_routes rn_cuda_compact_routes = {PLAIN("compact", rn_cuda_generate_compact), NULL};

/* ---- Gathering and scattering ---- */

/* Rows of six, of which every other is aligned for a vector. */
enum { ROWS = 9, WIDTH = 6, PICKED = 5, UPDATES = RN_CUDA_RADIX_TILE + 50, PLACES = 300 };

static const rn_kernel_desc picked_rows = {
    .family = RN_GATHER,
    .input_count = 2,
    .output_count = 1,
    .operands =
        (const rn_operand[]){{RN_F32, ROWS *WIDTH}, {RN_I64, PICKED}, {RN_F32, PICKED *WIDTH}},
    .gather = {
        .batch = 1, .outer = 1, .count = PICKED, .inner = WIDTH, .lengths = {ROWS}, .depth = 1}};

static const rn_cuda_route_check gather_check = {.name = "The vectorised gather",
                                                 .problems = {{.desc = &picked_rows}}};

static const rn_cuda_route gather = {.name = "NVRTC gather",
                                     .needs = RN_LIBRARY_NVRTC,
                                     .generate = rn_cuda_generate_gather,
                                     .check = &gather_check,
                                     .has_plain_form = true};

rn_cuda_routes rn_cuda_gather_routes = {&gather, NULL};

/* It has two tiles, and two digits to sort by. */
static const rn_kernel_desc segment_sum = {
    .family = RN_SCATTER,
    .input_count = 2,
    .output_count = 1,
    .operands =
        (const rn_operand[]){{RN_F32, UPDATES *WIDTH}, {RN_I64, UPDATES}, {RN_F32, PLACES *WIDTH}},
    .gather = {.batch = 1,
               .outer = 1,
               .count = UPDATES,
               .inner = WIDTH,
               .lengths = {PLACES},
               .depth = 1,
               .combine = RN_EW_ADD}};

/* Up to here, looking at every update takes less time than the launches of a sort. */
static bool has_many_updates(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    enum { FEW_UPDATES = 256 };
    (void)card;
    return desc->gather.count > FEW_UPDATES;
}

rn_cuda_routes rn_cuda_scatter_routes = {FAST("sorted scatter", has_many_updates,
                                              rn_cuda_generate_sorted_scatter,
                                              "Scattering by a radix sort", segment_sum),
                                         PLAIN("scatter", rn_cuda_generate_scatter), NULL};

/* ---- Top-k ---- */

/* Selection takes a round for each of k, and a thread to remember its winner. Merging takes a
 * launch for each doubling of a run, which is fewer than a radix sort's for a short row. */
enum { MAX_SELECTED = 128, MAX_MERGED = 4096 };

#define BEST_OF(length, k)                                                            \
    {                                                                                 \
        .family = RN_TOP_K, .input_count = 1, .output_count = 2,                      \
        .operands = (const rn_operand[]){{RN_F32, length}, {RN_F32, k}, {RN_I32, k}}, \
        .top_k = {1, length, k},                                                      \
    }

static const rn_kernel_desc few_best = BEST_OF(RN_CUDA_SELECT_SLICE + 50, 5);
static const rn_kernel_desc many_best = BEST_OF(MAX_MERGED + 50, 2 * MAX_SELECTED);

static bool selects(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    return desc->top_k.length > RN_CUDA_SORT_CHUNK && desc->top_k.k <= MAX_SELECTED;
}

static bool sorts(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    return desc->top_k.length > MAX_MERGED && desc->top_k.k > MAX_SELECTED;
}

rn_cuda_routes rn_cuda_top_k_routes = {
    FAST("top-k by selection", selects, rn_cuda_generate_selection, "Top-k by selection", few_best),
    FAST("radix sort", sorts, rn_cuda_generate_radix_top_k, "The radix sort", many_best),
    PLAIN("top-k", rn_cuda_generate_top_k), NULL};
