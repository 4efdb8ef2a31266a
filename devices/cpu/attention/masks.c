/* The masks of an attention. A block on which a mask is the same all over is either skipped whole
 * or left as it is, so only the blocks at a mask's edges pay for it element by element. */
#include <math.h>
#include <string.h>

#include "devices/cpu/attention/attention.h"

typedef rn_cpu_attention_tile tile;
typedef rn_cpu_attention_block block;

/* A block's last keys are dropped in steps of so many, which is a whole vector on every ISA. */
enum { DROPPED_KEYS = 16 };

typedef enum effect { VARIES, KEEPS, HIDES, NEARLY_HIDES } effect;

static const rn_attention_mask *how_of(const tile *t, int mask) {
    return &t->desc->attention.masks[mask - RN_FIRST_MASK];
}

static int64_t start_of(const tile *t, int mask, int64_t row, int64_t key) {
    return t->starts[mask][row] + key * t->kernel->layout.matrices[mask].column_step;
}

/* The op's bool mask has no fill of its own. */
static float fill_of(const tile *t, int mask) {
    return t->desc->attention.literal ? (float)how_of(t, mask)->fill : -INFINITY;
}

/* A graph that spells out its attention has each score rounded to the dtype of a mask. */
static bool rounds_scores(const tile *t, int mask) {
    return t->desc->attention.literal && mask < rn_attention_first_weight_mask(t->desc) &&
           rn_dtype_in(t->desc->operands[mask].dtype, RN_HALVES);
}

/* Memory is uniform if it equals itself shifted by one element. */
static bool is_uniform(const tile *t, int mask, const block *b) {
    const size_t size = t->kernel->widenings[mask].from_size;
    const int64_t step = t->kernel->layout.matrices[mask].column_step;
    const int64_t last_row = b->first_row + b->rows - 1;
    const char *last =
        rn_cpu_element(t->operands[mask], start_of(t, mask, last_row, b->first_key), size);
    const size_t bytes = step ? (size_t)b->keys * size : size;
    if (step < 0 || step > 1 || memcmp(last, last + size, bytes - size) != 0)
        return false;
    for (int64_t row = b->first_row; row < last_row; row++) {
        const int64_t distance = t->starts[mask][row] - t->starts[mask][last_row];
        if (distance && memcmp(last, rn_cpu_element(last, distance, size), bytes) != 0)
            return false;
    }
    return true;
}

static effect effect_of(const tile *t, int mask, const block *b) {
    if (!is_uniform(t, mask, b))
        return VARIES;
    float value;
    rn_cpu_attention_load(t, mask, start_of(t, mask, b->first_row, b->first_key), 1, &value);
    if (t->desc->operands[mask].dtype == RN_BOOL) {
        if ((value != 0) != how_of(t, mask)->inverted)
            return KEEPS;
        value = fill_of(t, mask);
    } else if (t->desc->attention.literal && how_of(t, mask)->combine != RN_EW_ADD) {
        return VARIES;
    } else if (value == 0 && !rounds_scores(t, mask)) {
        return KEEPS;
    }
    if (value == -INFINITY)
        return HIDES;
    return value <= -RN_CPU_HUGE_SCORE && !t->is_exact ? NEARLY_HIDES : VARIES;
}

/* The last mask that does anything to the block decides. */
static bool is_hidden(tile *t, const block *b) {
    effect found = KEEPS;
    for (int mask = rn_attention_first_weight_mask(t->desc);
         found == KEEPS && mask > RN_FIRST_MASK;)
        found = effect_of(t, --mask, b);
    t->was_inexact |= found == NEARLY_HIDES;
    return found >= HIDES;
}

/* How many of the first keys a row of the tile sees, if the attention is causal. */
static int64_t causal_keys(const tile *t, int64_t row) {
    const rn_attention_desc *a = &t->desc->attention;
    return (t->first_row + RN_MIN(row, t->rows - 1)) / t->kernel->group + a->keys - a->queries + 1;
}

void rn_cpu_drop_hidden_keys(tile *t, block *b) {
    if (t->desc->attention.causal)
        b->keys = RN_MAX(RN_MIN(b->keys, causal_keys(t, b->rows - 1) - b->first_key), 0);
    if (b->keys && is_hidden(t, b))
        b->keys = 0;
    while (b->keys > DROPPED_KEYS && b->keys <= RN_CPU_ATTENTION_KEYS) {
        block tail = *b;
        tail.keys = (b->keys - 1) % DROPPED_KEYS + 1;
        tail.first_key += b->keys - tail.keys;
        if (!is_hidden(t, &tail))
            break;
        b->keys -= tail.keys;
    }
}

/* ---- Applying them ---- */

/* Gives the block's part of a mask as f32, laid out as the scores are. */
static float *load_mask(const tile *t, int mask, const block *b) {
    float *loaded = t->arrays[RN_CPU_MASK];
    if (b->is_transposed)
        rn_cpu_attention_load_transposed(t, mask, b->first_key, b->keys, loaded);
    else
        rn_cpu_attention_load(t, mask, start_of(t, mask, b->first_row, b->first_key), b->keys,
                              loaded);
    return loaded;
}

static void apply(const tile *t, int mask, const block *b) {
    if (effect_of(t, mask, b) == KEEPS)
        return;
    const rn_cpu_isa *isa = t->kernel->base.isa;
    const rn_dtype dtype = t->desc->operands[mask].dtype;
    const int64_t count = b->rows * b->keys;
    float *scores = b->scores, *values = load_mask(t, mask, b);
    if (dtype == RN_BOOL) {
        const float fill = fill_of(t, mask), kept = how_of(t, mask)->inverted ? 0 : 1;
        RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) scores[i] =
            values[i] == kept ? scores[i] : fill;
    } else if (!t->desc->attention.literal) {
        RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) scores[i] =
            values[i] == -INFINITY ? -INFINITY : scores[i] + values[i];
    } else {
        (void)t->kernel->combines[mask - RN_FIRST_MASK](scores, scores, values, NULL, count);
    }
    if (rounds_scores(t, mask)) {
        (void)isa->from_f32[dtype](values, scores, scores, NULL, count);
        (void)isa->to_f32[dtype](scores, values, values, NULL, count);
    }
}

void rn_cpu_mask_scores(const tile *t, const block *b) {
    for (int mask = RN_FIRST_MASK; mask < rn_attention_first_weight_mask(t->desc); mask++)
        apply(t, mask, b);
    for (int64_t i = 0; t->desc->attention.causal && i < b->rows; i++) {
        const int64_t seen = causal_keys(t, b->first_row + i) - b->first_key;
        if (seen >= b->keys)
            break;
        for (int64_t key = RN_MAX(seen, 0); key < b->keys; key++)
            b->scores[key * b->rows + i] = -INFINITY;
    }
}

void rn_cpu_mask_weights(const tile *t, const block *b) {
    const int end = rn_attention_masks_end(t->desc);
    for (int mask = rn_attention_first_weight_mask(t->desc); mask < end; mask++)
        apply(t, mask, b);
}

/* It puts NaNs through the masks that can stop them, and looks at what is left. */
bool rn_cpu_row_keeps_nan(const tile *t, int64_t row) {
    const rn_attention_desc *a = &t->desc->attention;
    float *scores = t->arrays[RN_CPU_SCORES];
    for (int64_t first = 0; first < a->keys && !a->zeroes_nan; first += RN_CPU_ATTENTION_KEYS) {
        const block b = {row,   1,     first, RN_MIN(a->keys - first, RN_CPU_ATTENTION_KEYS),
                         false, scores};
        for (int64_t i = 0; i < b.keys; i++)
            scores[i] = NAN;
        (a->literal ? rn_cpu_mask_weights : rn_cpu_mask_scores)(t, &b);
        for (int64_t i = 0; i < b.keys; i++)
            if (isnan(scores[i]))
                return true;
    }
    return false;
}
