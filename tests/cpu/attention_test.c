/* The CPU's attention kernel against the reference, in both of its forms. */
#include <math.h>
#include <string.h>

#include "ops/attention.h"
#include "tests/cpu/support.h"
#include "tests/support/attention_case.h"

/* Gives a mask runs of hidden keys, so that whole blocks of it are alike. */
static void make_runs(kernel_case *c, int mask) {
    const int64_t keys = c->desc.attention.keys, rows = c->operands[mask].count / keys;
    const rn_dtype dtype = c->operands[mask].dtype;
    const rn_attention_mask *how = &c->desc.attention.masks[mask - RN_FIRST_MASK];
    const bool is_finite = c->desc.attention.literal && dtype == RN_F32 && case_one_in(c, 2);
    const int64_t first = case_one_in(c, 2) ? 0 : case_between(c, 0, keys);
    const int64_t end = case_between(c, first, keys), slope = case_between(c, 0, 1);
    for (int64_t i = 0; i < rows * keys; i++) {
        const bool hides = i % keys < first || i % keys >= end + slope * (i / keys);
        if (dtype == RN_BOOL)
            ((uint8_t *)c->inputs[mask])[i] = hides == how->inverted;
        else
            rn_scalar_store(dtype, c->inputs[mask], i,
                            (rn_scalar){.f = !hides      ? 0
                                             : is_finite ? -3e38
                                                         : -INFINITY});
    }
}

/* Makes the rows of an operand's heads its columns in memory. */
static void store_by_columns(kernel_case *c, int operand) {
    const rn_attention_layout layout = rn_attention_layout_of(&c->desc);
    const rn_head_matrix *matrix = &layout.matrices[operand];
    const int64_t heads = operand ? c->desc.attention.key_heads : c->desc.attention.heads;
    const int64_t each = matrix->rows * matrix->columns;
    c->views[operand] = (rn_view){0, {heads * each, each, 1, matrix->rows}};
}

static void pose(kernel_case *c, uint64_t seed) {
    case_begin(c, RN_ATTENTION, seed);
    const attention_form form = {.dtype = case_dtype(c, RN_ONLY(RN_F32) | RN_HALVES),
                                 .size = case_one_in(c, 3) ? 16 : (int)case_extent(c, 40),
                                 .value_size = seed % 20 == 0      ? 256
                                               : case_one_in(c, 3) ? 16
                                                                   : (int)case_extent(c, 70),
                                 .masking = (masking)(seed % MASKINGS),
                                 .appends = case_one_in(c, 3),
                                 .is_ragged = case_one_in(c, 2)};
    const bool is_long = case_one_in(c, 3);
    rn_attention_desc *a = &c->desc.attention;
    *a = (rn_attention_desc){
        .size = form.size, .value_size = form.value_size, .scale = 4 / sqrt(form.size)};
    a->batch = (rn_shape){1, {case_between(c, 1, 2)}};
    a->key_heads = case_between(c, 1, 2);
    a->heads = a->key_heads * case_extent(c, 3);
    a->queries = case_extent(c, is_long ? 6 : 80);
    a->keys = form.appends + (is_long ? case_between(c, 300, 1800) : case_extent(c, 200));
    a->appended = form.appends ? case_extent(c, a->keys - 1) : 0;
    case_add_attention(c, &form);
    for (int i = RN_FIRST_MASK; i < rn_attention_first_weight_mask(&c->desc); i++)
        if (case_one_in(c, 2))
            make_runs(c, i);
    for (int i = 0; i < RN_FIRST_MASK; i++)
        if (case_one_in(c, 4) && (i == RN_QUERIES || a->queries >= 16))
            store_by_columns(c, i);
    c->ulps = 16;
    c->magnitude = 1;
}

static void seeded_cases_match_the_reference(void **isa) {
    for (uint64_t seed = 1; seed <= (full_run() ? 500 : 42); seed++) {
        kernel_case c;
        pose(&c, seed);
        assert_contains(check_on_any_threads(*isa, &c).kernel, "attention");
    }
}

/* Any work on a hidden key would bring its value, a NaN, into the result. */
static void hidden_blocks_are_not_read(void **isa) {
    enum { KEYS = 2048, SIZE = 16, SEEN = 208, MOST_QUERIES = 20 };
    static float values[KEYS * SIZE], zeros[KEYS * SIZE], result[MOST_QUERIES * SIZE];
    static uint8_t seen[KEYS];
    memset(seen, 1, SEEN);
    for (int i = 0; i < KEYS * SIZE; i++)
        values[i] = i < SEEN * SIZE ? 3 : NAN;
    test_cpu cpu;
    open_cpu(&cpu, *isa, (rn_device_config){.threads = 2});
    for (int64_t queries = 1; queries <= MOST_QUERIES; queries += MOST_QUERIES - 1) {
        kernel_case c;
        case_begin(&c, RN_ATTENTION, 0);
        c.desc.attention = (rn_attention_desc){.heads = 1,
                                               .key_heads = 1,
                                               .queries = queries,
                                               .keys = KEYS,
                                               .size = SIZE,
                                               .value_size = SIZE};
        for (int i = 0; i < RN_FIRST_MASK; i++) {
            c.operands[i] = (rn_operand){RN_F32, KEYS * SIZE};
            c.views[i] = (rn_view){0, {0, SIZE, 1}};
        }
        c.operands[RN_FIRST_MASK] = (rn_operand){RN_BOOL, KEYS};
        c.views[RN_FIRST_MASK] = (rn_view){0, {0, 0, 1}};
        c.desc.input_count = RN_FIRST_MASK + 1;
        case_add_output(&c, RN_F32, queries * SIZE);
        assert_ok(launch_case(&cpu, &c, (void *[]){zeros, zeros, values, seen, result}));
        for (int64_t i = 0; i < queries * SIZE; i++)
            require(fabsf(result[i] - 3) < 1e-6F);
    }
    close_cpu(&cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(seeded_cases_match_the_reference),
                                       cmocka_unit_test(hidden_blocks_are_not_read)};
    return run_for_each_isa(tests, RN_COUNT(tests));
}
