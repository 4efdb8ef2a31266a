/* The double of cuBLASLt: one column-major product with an epilogue, by an algorithm that its
 * heuristic chose. */
#include <cublasLt.h>
#include <math.h>
#include <string.h>

#include "tests/doubles/cublas/product.h"
#include "tests/doubles/machine/capture.h"
#include "tests/doubles/machine/memory.h"
#include "tests/doubles/release.h"

enum { A, B, C, D, MATRICES };

typedef struct operation {
    dbl_object object;
    cublasComputeType_t compute;
    cudaDataType scale;
    cublasOperation_t turns[2];
    cublasLtEpilogue_t epilogue;
    const void *bias;
} operation;

typedef struct layout {
    dbl_object object;
    cudaDataType type;
    int rows, columns, leading;
} layout;

typedef struct preferences {
    dbl_object object;
    uint64_t workspace_bytes;
    uint32_t reductions;
    uint32_t alignments[MATRICES]; /* 0 for one that was not set */
} preferences;

/* What the heuristic keeps in a cublasLtMatmulAlgo_t. */
typedef struct algorithm {
    uint64_t problem; /* a hash of the one that it is for */
    uint64_t workspace_bytes;
    uint32_t alignments[MATRICES];
    bool sums_in_output_type;
} algorithm;
_Static_assert(sizeof(algorithm) <= sizeof(cublasLtMatmulAlgo_t), "it must fit");

/* ---- Handles and descriptors ---- */

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    DBL_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    if (!dbl_can_start(dbl_cuda_version()) || dbl_check_unsafe_call())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *lightHandle = dbl_create(DBL_LT, sizeof(dbl_object), dbl_current());
    return CUBLAS_STATUS_SUCCESS;
}

/* The card was not asked, and the manual says that it waits for the device, as cublasDestroy does.
 */
cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
    DBL_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
    dbl_destroy(dbl_use(DBL_LT, lightHandle));
    dbl_library_wait();
    return injected;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): one macro for three calls */
#define DESTROY(Name, kind)                                                 \
    cublasStatus_t cublasLt##Name##Destroy(cublasLt##Name##_t descriptor) { \
        DBL_CALL(0);                                                        \
        dbl_destroy(dbl_find(kind, descriptor));                            \
        return CUBLAS_STATUS_SUCCESS;                                       \
    }
DESTROY(MatmulDesc, DBL_LT_OPERATION)
DESTROY(MatrixLayout, DBL_LT_LAYOUT)
DESTROY(MatmulPreference, DBL_LT_PREFERENCE)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static cublasStatus_t set_field(void *field, size_t size, const void *value, size_t given_size) {
    DBL_REQUIRE(value && given_size == size, "the attribute has %zu bytes, not %zu", size,
                given_size);
    memcpy(field, value, size);
    return CUBLAS_STATUS_SUCCESS;
}
#define SET(field) set_field(&(field), sizeof(field), buf, sizeInBytes)

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    DBL_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    operation *made = dbl_create(DBL_LT_OPERATION, sizeof *made, NULL);
    made->compute = computeType;
    made->scale = scaleType;
    made->epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    *matmulDesc = (cublasLtMatmulDesc_t)made;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    DBL_CALL(CUBLAS_STATUS_INVALID_VALUE);
    operation *how = dbl_find(DBL_LT_OPERATION, matmulDesc);
    if (attr == CUBLASLT_MATMUL_DESC_TRANSA || attr == CUBLASLT_MATMUL_DESC_TRANSB)
        return SET(how->turns[attr - CUBLASLT_MATMUL_DESC_TRANSA]);
    if (attr == CUBLASLT_MATMUL_DESC_EPILOGUE)
        return SET(how->epilogue);
    DBL_MODELLED(attr == CUBLASLT_MATMUL_DESC_BIAS_POINTER, "attribute %d", attr);
    return SET(how->bias);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    DBL_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    DBL_MODELLED((rows | cols | (uint64_t)ld) <= INT32_MAX, "a size that an int cannot hold");
    layout *made = dbl_create(DBL_LT_LAYOUT, sizeof *made, NULL);
    *made = (layout){made->object, type, (int)rows, (int)cols, (int)ld};
    *matLayout = (cublasLtMatrixLayout_t)made;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    DBL_CALL(CUBLAS_STATUS_ALLOC_FAILED);
    preferences *made = dbl_create(DBL_LT_PREFERENCE, sizeof *made, NULL);
    made->reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
    *pref = (cublasLtMatmulPreference_t)made;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    DBL_CALL(CUBLAS_STATUS_INVALID_VALUE);
    preferences *wishes = dbl_find(DBL_LT_PREFERENCE, pref);
    if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        return SET(wishes->workspace_bytes);
    if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
        return SET(wishes->reductions);
    unsigned which = attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    DBL_MODELLED(which < MATRICES, "attribute %d", attr);
    return SET(wishes->alignments[which]);
}

/* ---- Problems ---- */

typedef struct problem {
    const operation *how;
    const layout *matrices[MATRICES];
    const blas_combination *types; /* NULL if they are not supported */
    int m, n, k;
} problem;

static int side_of(const problem *p, int matrix, bool rows) {
    bool is_turned = p->how->turns[matrix] != CUBLAS_OP_N;
    return rows != is_turned ? p->matrices[matrix]->rows : p->matrices[matrix]->columns;
}

static problem problem_of(cublasLtHandle_t handle, cublasLtMatmulDesc_t how,
                          const cublasLtMatrixLayout_t layouts[MATRICES]) {
    dbl_use(DBL_LT, handle);
    problem p = {.how = dbl_find(DBL_LT_OPERATION, how)};
    for (int i = 0; i < MATRICES; i++)
        p.matrices[i] = dbl_find(DBL_LT_LAYOUT, layouts[i]);
    p.m = side_of(&p, A, true);
    p.k = side_of(&p, A, false);
    p.n = side_of(&p, B, false);
    bool fits = side_of(&p, B, true) == p.k;
    for (int i = C; i <= D; i++)
        fits &= p.matrices[i]->rows == p.m && p.matrices[i]->columns == p.n;
    if (!fits)
        dbl_finding("bad descriptor", "the sizes of the matrices do not fit each other");
    const blas_combination *types =
        blas_find_combination(p.how->compute, p.matrices[A]->type, p.matrices[D]->type);
    if (types && dbl_current()->capability >= types->min_capability &&
        p.matrices[A]->type == p.matrices[B]->type && p.matrices[C]->type == p.matrices[D]->type &&
        p.how->scale == (types->sums == DBL_F64 ? CUDA_R_64F : CUDA_R_32F))
        p.types = types;
    return p;
}

static uint64_t hash_of(const problem *p) {
    int64_t facts[4 + 2 * MATRICES] = {p->how->compute, p->how->epilogue,
                                       p->how->turns[A] + 4 * p->how->turns[B], p->k};
    for (int i = 0; i < MATRICES; i++) {
        facts[4 + 2 * i] = (int64_t)p->matrices[i]->rows << 8 | p->matrices[i]->type;
        facts[5 + 2 * i] = (int64_t)p->matrices[i]->columns << 32 | p->matrices[i]->leading;
    }
    return dbl_hash(facts, sizeof facts);
}

/* A deep product is split if the workspace has room for two sets of partial sums. Unless the caller
 * forbids it, those are kept in the output's type. */
static algorithm choose(const problem *p, const preferences *wishes) {
    algorithm chosen = {.problem = hash_of(p)};
    memcpy(chosen.alignments, wishes->alignments, sizeof chosen.alignments);
    blas_product sizes = {.a.dims[3] = p->k, .c.dims = {1, 1, p->m, p->n}};
    uint64_t bytes = 2 * dbl_array_count(&sizes.c) * dbl_type_size(p->types->sums);
    if (blas_is_split(&sizes) && wishes->reductions && bytes <= wishes->workspace_bytes) {
        chosen.workspace_bytes = bytes;
        chosen.sums_in_output_type = wishes->reductions != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    }
    return chosen;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    DBL_CALL(CUBLAS_STATUS_INTERNAL_ERROR);
    problem p = problem_of(lightHandle, operationDesc,
                           (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc});
    DBL_REQUIRE(requestedAlgoCount > 0, "no algorithm is asked for");
    *returnAlgoCount = 0;
    if (!p.types)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    algorithm chosen = choose(&p, dbl_find(DBL_LT_PREFERENCE, preference));
    heuristicResultsArray[0] =
        (cublasLtMatmulHeuristicResult_t){.workspaceSize = chosen.workspace_bytes};
    memcpy(&heuristicResultsArray[0].algo, &chosen, sizeof chosen);
    *returnAlgoCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

/* ---- Multiplying ---- */

static double relu(double x) {
    return isnan(x) ? x : fmax(x, 0);
}

static double gelu(double x) {
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

static dbl_array matrix_at(const problem *p, int i, const void *data, const algorithm *chosen) {
    static const char *const names[MATRICES] = {"A", "B", "C", "D"};
    const layout *shape = p->matrices[i];
    blas_matrix given = {data, shape->type, shape->leading, 0,
                         i < C ? p->how->turns[i] : CUBLAS_OP_N};
    dbl_array array = blas_describe(names[i], given, 1, i == B ? p->k : p->m, i == A ? p->k : p->n);
    if (chosen->alignments[i])
        dbl_array_check(&array, chosen->alignments[i]);
    return array;
}

/* The bias must be as aligned as the heuristic was told that D is. */
static void add_epilogue(const problem *p, const algorithm *chosen, blas_product *work) {
    unsigned epilogue = p->how->epilogue, activation = epilogue & ~(unsigned)CUBLASLT_EPILOGUE_BIAS;
    DBL_MODELLED(activation <= CUBLASLT_EPILOGUE_RELU || activation == CUBLASLT_EPILOGUE_GELU,
                 "epilogue %u", epilogue);
    if (activation >= CUBLASLT_EPILOGUE_RELU)
        work->activation = activation == CUBLASLT_EPILOGUE_RELU ? relu : gelu;
    if (!(epilogue & CUBLASLT_EPILOGUE_BIAS))
        return;
    DBL_REQUIRE(p->how->bias, "the epilogue has a bias, and its pointer is NULL");
    work->bias = (dbl_array){"the bias", p->how->bias, work->c.type, {1, 1, 1, p->m}, {0, 0, 0, 1}};
    dbl_array_check(&work->bias,
                    chosen->alignments[D] ? chosen->alignments[D] : dbl_type_size(work->c.type));
    dbl_array_check_apart(&work->c, &work->bias);
    dbl_workspace_check(work->workspace, &work->bias);
}

static algorithm algorithm_for(const problem *p, const cublasLtMatmulAlgo_t *given,
                               dbl_range workspace) {
    enum { WORKSPACE_ALIGNMENT = 256 };
    algorithm chosen = choose(p, &(preferences){.workspace_bytes = workspace.size,
                                                .reductions = CUBLASLT_REDUCTION_SCHEME_MASK});
    if (given)
        memcpy(&chosen, given, sizeof chosen);
    DBL_MODELLED(chosen.problem == hash_of(p), "an algorithm that was chosen for another product");
    DBL_REQUIRE(workspace.size >= chosen.workspace_bytes,
                "the workspace has %zu bytes, and needs %zu", workspace.size,
                (size_t)chosen.workspace_bytes);
    if ((uintptr_t)workspace.start % WORKSPACE_ALIGNMENT)
        dbl_finding("misaligned", "the workspace is not at a multiple of %d", WORKSPACE_ALIGNMENT);
    return chosen;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t Adesc,
                              const void *b, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *c, cublasLtMatrixLayout_t Cdesc, void *d,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    DBL_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    problem p = problem_of(lightHandle, computeDesc,
                           (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc});
    if (!p.types)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (dbl_current()->fault)
        return CUBLAS_STATUS_EXECUTION_FAILED;
    dbl_range room = {.start = workspace, .size = workspaceSizeInBytes};
    algorithm chosen = algorithm_for(&p, algo, room);
    blas_product work = {.a = matrix_at(&p, A, a, &chosen),
                         .b = matrix_at(&p, B, b, &chosen),
                         .c = matrix_at(&p, D, d, &chosen),
                         .alpha = dbl_scalar(p.types->sums, alpha),
                         .beta = dbl_scalar(p.types->sums, beta),
                         .inputs = blas_input_precision(p.types, p.how->compute, 0),
                         .workspace = room,
                         .is_lt = true,
                         .addend = matrix_at(&p, C, c, &chosen)};
    work.sums = chosen.sums_in_output_type ? work.c.type : p.types->sums;
    blas_check_overlaps(&work);
    dbl_workspace_check(room, &work.addend);
    if (c != d || p.matrices[C]->leading != p.matrices[D]->leading)
        dbl_array_check_apart(&work.c, &work.addend);
    add_epilogue(&p, &chosen, &work);
    if (dbl_submit_kernels(dbl_stream_for(stream), chosen.workspace_bytes ? 2 : 1, blas_run, &work,
                           sizeof work))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    dbl_counts.library_work++;
    return CUBLAS_STATUS_SUCCESS;
}
