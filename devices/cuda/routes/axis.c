/* The routes of the families that work along an axis. All take prologues and epilogues. */
#include "devices/cuda/routes/prologues.h"

/* Each problem has vectors of f16, and rows long enough to be merged across warps. Its sums are
 * exact, being whole numbers below 2^11. */
enum { ROWS = 2, LENGTH = 1096, COUNT = ROWS * LENGTH };

#define ALONG_ROWS(of_family, result_count, ...)                                             \
    &(const rn_kernel_desc) {                                                                \
        .family = (of_family), .input_count = 1, .output_count = 1,                          \
        .operands = (const rn_operand[]){{RN_F16, COUNT}, {RN_F16, result_count}}, .axis = { \
            .outer = ROWS,                                                                   \
            .length = LENGTH,                                                                \
            .inner = 1,                                                                      \
            __VA_ARGS__                                                                      \
        }                                                                                    \
    }

static const rn_cuda_route_check reduce_check = {
    .name = "The vectorised reduction",
    .problems = {{.desc = ALONG_ROWS(RN_REDUCE, ROWS, .combine = RN_EW_ADD)}}};

static const rn_cuda_route_check scan_check = {
    .name = "The vectorised scan",
    .problems = {{.desc = ALONG_ROWS(RN_SCAN, COUNT, .combine = RN_EW_ADD, .reverse = true)}}};

static const rn_cuda_route_check normalize_check = {
    .name = "Normalising rows in registers",
    .problems = {{.desc = ALONG_ROWS(RN_NORMALIZE, COUNT, .normalization = RN_STANDARDIZE),
                  .tolerance = 1e-3}}}; /* a unit in the last place of an f16 */

#define ONLY(title, generator, its_check)                           \
    {                                                               \
        &(const rn_cuda_route){.name = "NVRTC " title,              \
                               .takes = rn_cuda_prologue_coalesces, \
                               .takes_prologue = true,              \
                               .needs = RN_LIBRARY_NVRTC,           \
                               .generate = (generator),             \
                               .check = &(its_check),               \
                               .has_plain_form = true},             \
            NULL                                                    \
    }

rn_cuda_routes rn_cuda_reduce_routes = ONLY("reduce", rn_cuda_generate_reduce, reduce_check);
rn_cuda_routes rn_cuda_arg_reduce_routes =
    ONLY("arg-reduce", rn_cuda_generate_reduce, reduce_check);
rn_cuda_routes rn_cuda_scan_routes = ONLY("scan", rn_cuda_generate_scan, scan_check);
rn_cuda_routes rn_cuda_normalize_routes =
    ONLY("normalize", rn_cuda_generate_normalize, normalize_check);
