/* Carries out inline PTX, by the meaning that the PTX manual gives each instruction. */
#include "tests/doubles/machine/ptx.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/machine/array.h"
#include "tests/doubles/machine/launch.h"

/* ---- Numbers ---- */

static double from_bits(dbl_type type, uint64_t bits) {
    return dbl_read_element(type, &bits);
}

/* Rounds to nearest. A NaN loses its sign and payload, and has all other bits set. */
static uint64_t to_bits(dbl_type type, double value) {
    uint64_t bits = 0;
    dbl_write_element(type, &bits, dbl_round(type, value));
    return type == DBL_F32 && isnan(value) ? INT32_MAX : bits;
}

static void widen(uint64_t *operands, int type) {
    operands[0] = to_bits(DBL_F32, from_bits(type, operands[1]));
}

static void narrow(uint64_t *operands, int type) {
    operands[0] = to_bits(type, from_bits(DBL_F32, operands[1]));
}

static void narrow_f64(uint64_t *operands, int type) {
    operands[0] = to_bits(type, from_bits(DBL_F64, operands[1]));
}

/* The first source goes to the upper half. */
static void narrow_pair(uint64_t *operands, int type) {
    operands[0] = to_bits(type, from_bits(DBL_F32, operands[1])) << 16 |
                  to_bits(type, from_bits(DBL_F32, operands[2]));
}

/* `sign` is 1 for the maximum and -1 for the minimum. +0 counts as greater than -0. */
static void extreme(uint64_t *operands, int sign) {
    double a = sign * from_bits(DBL_F32, operands[1]);
    double b = sign * from_bits(DBL_F32, operands[2]);
    bool is_first = a > b || (a == b && !signbit(a));
    operands[0] = isnan(a) || isnan(b) ? INT32_MAX : operands[is_first ? 1 : 2];
}

/* The card's result may be two units in the last place away from this one. */
static void power_of_two(uint64_t *operands, int flushes) {
    float result = exp2f((float)from_bits(DBL_F32, operands[1]));
    operands[0] = to_bits(DBL_F32, flushes && fpclassify(result) == FP_SUBNORMAL ? 0 : result);
}

/* ---- Matrices that a warp holds ----
 *
 * A matrix is made of 8 x 8 tiles. Lane 4g + t holds columns 2t and 2t + 1 of a tile's row g, as
 * the halves of one register or as two f32 registers. */

static uint16_t tile_element(uint64_t *const *lanes, int operand, int row, int column) {
    return (uint16_t)(lanes[4 * row + column / 2][operand] >> column % 2 * 16);
}

/* D = A B + C, where A is 16 x `depth`, and the tiles of B are held transposed. The manual leaves
 * the order of the sum open, and here it is rounded once. */
static void multiply_tiles(uint64_t *const *lanes, dbl_type type, int depth) {
    const int a = 4;
    const int b = a + depth / 4;
    const int c = b + depth / 8;
    double left[16][16];
    double right[8][16];
    for (int k = 0; k < depth; k++) {
        for (int m = 0; m < 16; m++)
            left[m][k] = from_bits(type, tile_element(lanes, a + k / 8 * 2 + m / 8, m % 8, k % 8));
        for (int n = 0; n < 8; n++)
            right[n][k] = from_bits(type, tile_element(lanes, b + k / 8, n, k % 8));
    }
    for (int lane = 0; lane < DBL_WARP; lane++) {
        for (int i = 0; i < 4; i++) {
            double sum = from_bits(DBL_F32, lanes[lane][c + i]);
            for (int k = 0; k < depth; k++)
                sum += left[lane / 4 + i / 2 * 8][k] * right[lane % 4 * 2 + i % 2][k];
            lanes[lane][i] = to_bits(DBL_F32, sum);
        }
    }
}

static void multiply_16_deep(uint64_t *const *lanes, int type) {
    multiply_tiles(lanes, type, 16);
}

static void multiply_8_deep(uint64_t *const *lanes, int type) {
    multiply_tiles(lanes, type, 8);
}

static void mma_k16(uint64_t *operands, int type) {
    dbl_warp_collective(multiply_16_deep, operands, type);
}

static void mma_k8(uint64_t *operands, int type) {
    dbl_warp_collective(multiply_8_deep, operands, type);
}

/* The variant of ldmatrix is its number of tiles, plus this flag. */
enum { TRANSPOSED = 8, MAX_TILES = 4, ROW_BYTES = 16 };

/* Lane 8i + r has read row r of tile i, and holds it after its results. */
static void deal_tiles(uint64_t *const *lanes, int variant) {
    for (int lane = 0; lane < DBL_WARP; lane++) {
        for (int tile = 0; tile < variant % TRANSPOSED; tile++) {
            for (int half = 0; half < 2; half++) {
                int g = lane / 4;
                int t = lane % 4 * 2 + half;
                const uint64_t *row = lanes[8 * tile + (variant & TRANSPOSED ? t : g)] + MAX_TILES;
                int column = variant & TRANSPOSED ? g : t;
                lanes[lane][tile] |= (row[column / 4] >> column % 4 * 16 & UINT16_MAX) << 16 * half;
            }
        }
    }
}

static void ldmatrix(uint64_t *operands, int variant) {
    int tiles = variant % TRANSPOSED;
    uint64_t held[MAX_TILES + ROW_BYTES / sizeof(uint64_t)] = {0};
    if ((int)dbl_thread_number() % DBL_WARP < 8 * tiles) {
        const char *row = dbl_shared_pointer(operands[tiles]);
        dbl_check_access(row, ROW_BYTES, ROW_BYTES, false);
        memcpy(held + MAX_TILES, row, ROW_BYTES);
    }
    dbl_warp_collective(deal_tiles, held, variant);
    memcpy(operands, held, (size_t)tiles * sizeof *held);
}

/* ---- Asynchronous copies: the target holds NaNs until its thread waits for the copy ---- */

enum { MAX_COPIES = 64, COPY_BYTES = 16 };

static struct copies {
    struct copy {
        char *to;
        size_t size;
        uint64_t group;
        char bytes[COPY_BYTES];
    } pending[MAX_COPIES];
    size_t count;
    uint64_t committed; /* the number of groups, and so that of the open one */
} * copies;             /* for each thread, once a block has asked for a copy */

static struct copies *own_copies(void) {
    if (!copies)
        copies = dbl_allocate(DBL_MAX_THREADS * sizeof *copies);
    return &copies[dbl_thread_number()];
}

void dbl_ptx_end_block(void) {
    free(copies);
    copies = NULL;
}

/* The variant of cp.async is the least size that it takes, plus this flag if a last operand says
 * how many bytes to read. The others become zeros. */
enum { FILLS = 1 };

static void copy_async(uint64_t *operands, int variant) {
    size_t size = operands[2];
    size_t read = variant & FILLS ? operands[3] : size;
    if (size < (size_t)(variant & ~FILLS) || size > COPY_BYTES || size & (size - 1) || read > size)
        dbl_kernel_finding("undefined behaviour", "gives cp.async a size that it does not take");
    struct copies *own = own_copies();
    DBL_MODELLED(own->count < MAX_COPIES, "more than %d copies of a thread at once", MAX_COPIES);
    const char *from;
    memcpy(&from, &operands[1], sizeof from);
    struct copy *copy = &own->pending[own->count++];
    *copy = (struct copy){dbl_shared_pointer(operands[0]), size, own->committed, {0}};
    dbl_check_access(from, read, size, false);
    dbl_check_access(copy->to, size, size, true);
    if (read)
        memcpy(copy->bytes, from, read);
    memset(copy->to, 0xff, size);
    dbl_access_unwrite_shared(copy->to, size);
}

static void commit_group(uint64_t *operands, int variant) {
    (void)operands;
    (void)variant;
    own_copies()->committed++;
}

/* Finishes all but the newest groups, of which the operand says how many may stay. */
static void wait_group(uint64_t *operands, int variant) {
    (void)variant;
    struct copies *own = own_copies();
    size_t kept = 0;
    for (const struct copy *copy = own->pending; copy < own->pending + own->count; copy++) {
        if (copy->group + operands[0] >= own->committed) {
            own->pending[kept++] = *copy;
            continue;
        }
        dbl_check_access(copy->to, copy->size, copy->size, true);
        memcpy(copy->to, copy->bytes, copy->size);
    }
    own->count = kept;
}

static void wait_all(uint64_t *operands, int variant) {
    commit_group(operands, variant);
    wait_group(&(uint64_t){0}, variant);
}

/* ---- Overlapping launches ---- */

/* The checks assume the worst, that every kernel lets the next start at once. So only the wait
 * has an effect. */
static void grid_dependency(uint64_t *operands, int waits) {
    (void)operands;
    if (waits)
        dbl_access_wait_for_previous();
}

#define MMA(shape, type) "mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 {f,f,f,f},"
#define LDMATRIX(how) "ldmatrix.sync.aligned.m8n8." how ".shared.b16 "

const dbl_instruction dbl_instructions[] = {
    {"cvt.f32.f16 f,h", 1, 0, widen, DBL_F16},
    {"cvt.f32.bf16 f,h", 1, 90, widen, DBL_BF16},
    {"cvt.rn.f16.f32 h,f", 1, 0, narrow, DBL_F16},
    {"cvt.rn.bf16.f32 h,f", 1, 80, narrow, DBL_BF16},
    {"cvt.rn.f16.f64 h,d", 1, 0, narrow_f64, DBL_F16},
    {"cvt.rn.f16x2.f32 r,f,f", 1, 80, narrow_pair, DBL_F16},
    {"cvt.rn.bf16x2.f32 r,f,f", 1, 80, narrow_pair, DBL_BF16},
    {"max.NaN.f32 f,f,f", 1, 80, extreme, 1},
    {"min.NaN.f32 f,f,f", 1, 80, extreme, -1},
    {"ex2.approx.f32 f,f", 1, 0, power_of_two, false},
    {"ex2.approx.ftz.f32 f,f", 1, 0, power_of_two, true},
    {MMA("m16n8k16", "f16") "{r,r,r,r},{r,r},{f,f,f,f}", 4, 80, mma_k16, DBL_F16},
    {MMA("m16n8k16", "bf16") "{r,r,r,r},{r,r},{f,f,f,f}", 4, 80, mma_k16, DBL_BF16},
    {MMA("m16n8k8", "f16") "{r,r},{r},{f,f,f,f}", 4, 75, mma_k8, DBL_F16},
    {LDMATRIX("x1") "{r},[r]", 1, 75, ldmatrix, 1},
    {LDMATRIX("x2") "{r,r},[r]", 2, 75, ldmatrix, 2},
    {LDMATRIX("x4") "{r,r,r,r},[r]", 4, 75, ldmatrix, 4},
    {LDMATRIX("x1.trans") "{r},[r]", 1, 75, ldmatrix, 1 + TRANSPOSED},
    {LDMATRIX("x2.trans") "{r,r},[r]", 2, 75, ldmatrix, 2 + TRANSPOSED},
    {LDMATRIX("x4.trans") "{r,r,r,r},[r]", 4, 75, ldmatrix, 4 + TRANSPOSED},
    {"cp.async.ca.shared.global [r],[l],n", 0, 80, copy_async, 4},
    {"cp.async.cg.shared.global [r],[l],n", 0, 80, copy_async, 16},
    {"cp.async.ca.shared.global [r],[l],n,r", 0, 80, copy_async, 4 + FILLS},
    {"cp.async.cg.shared.global [r],[l],n,r", 0, 80, copy_async, 16 + FILLS},
    {"cp.async.commit_group", 0, 80, commit_group, 0},
    {"cp.async.wait_group n", 0, 80, wait_group, 0},
    {"cp.async.wait_all", 0, 80, wait_all, 0},
    {"griddepcontrol.launch_dependents", 0, 90, grid_dependency, false},
    {"griddepcontrol.wait", 0, 90, grid_dependency, true},
    {0},
};

/* Kernels call this in place of an `asm` statement. */
void dbl_ptx(int instruction, uint64_t *operands) {
    dbl_instructions[instruction].run(operands, dbl_instructions[instruction].variant);
}
