/* Pattern matching by backtracking. It recurses once for each token. */
#include "runtime/compiler/passes/rewrite/match.h"

#include <math.h>

enum {
    ROOT = -1, /* as an input: the step itself */
    MAX_STEPS = 40,
    /* Each product that is scaled gets weights of its own. */
    MAX_WEIGHT_READERS = 4
};

/* Exporters print a number to 7 digits or more. */
#define CLOSE_ENOUGH 3e-7

typedef struct search {
    rn_rewriter *r;
    const rn_step *steps[MAX_STEPS]; /* each once, the root first */
    rn_match *found;
    rn_dtype dtype; /* of the result */
} search;

/* What is still to be matched. Each goal's pattern follows that of the one before, unless the goal
 * is only to pass over an alternative. */
typedef struct goal {
    rn_use at; /* with no step, to pass over */
    const struct goal *next;
} goal;

static const uint8_t *end_of(const uint8_t *pattern) {
    for (int open = 1; open; open--)
        open += rn_pattern_token_arity(*pattern++);
    return pattern;
}

static bool add_step(search *s, rn_match *m, const rn_step *step) {
    for (int i = 0; i < m->step_count; i++)
        if (s->steps[i] == step)
            return true;
    if (m->step_count == MAX_STEPS)
        return false;
    s->steps[m->step_count++] = step;
    m->dtypes |= 1U << rn_step_output(step)->operand.dtype;
    return true;
}

/* If a step outside the match read one within it, the old steps would run as well as the new. */
static bool is_self_contained(const search *s, const rn_match *m) {
    int outside_readers = 0;
    for (int i = 1; i < m->step_count; i++) {
        const rn_step *step = s->steps[i];
        if (!step)
            return false;
        const rn_buffer *result = rn_step_output(step);
        outside_readers += result->readers;
        for (int j = 0; j < m->step_count; j++)
            for (int k = 0; k < s->steps[j]->desc.input_count; k++)
                outside_readers -= s->steps[j]->operands[k] == result;
    }
    return !outside_readers;
}

static bool agree_on_frame(const search *s, rn_match *m, rn_shape frame) {
    if (!m->frame.rank)
        m->frame = frame;
    return rn_shape_equal(&m->frame, &frame) &&
           rn_shape_count(&frame) == rn_step_output(s->r->step)->operand.count;
}

static bool reads_in_order(rn_use use) {
    const rn_kernel_desc *desc = &use.step->desc;
    return desc->family != RN_MAP ||
           (desc->operands[use.input].count == rn_shape_count(&desc->map) &&
            rn_view_is_dense(&desc->views[use.input], &desc->map));
}

/* Whether a map spreads its input along one axis, which is then the frame's. */
static bool spreads_along_frame(const search *s, rn_match *m, rn_use use) {
    rn_shape shape = use.step->desc.map;
    rn_view view = use.step->desc.views[use.input];
    rn_views_simplify(&shape, &view, 1);
    int axis = 0;
    while (axis + 1 < shape.rank && view.strides[axis])
        axis++;
    rn_shape frame = {3,
                      {rn_shape_product(&shape, 0, axis), shape.dims[axis],
                       rn_shape_product(&shape, axis + 1, shape.rank)}};
    rn_view spread = rn_frame_spread(&frame);
    return use.step->operands[use.input]->operand.count == frame.dims[0] * frame.dims[2] &&
           rn_views_agree(&view, &shape, &spread, &frame) && agree_on_frame(s, m, frame);
}

const rn_step *rn_cast_nearby(const rn_rewriter *r, const rn_buffer *buffer) {
    const rn_step *map = rn_producer_nearby(r, buffer, RN_MAP);
    bool is_it = map && rn_kernel_lone_opcode(&map->desc) == RN_EW_CAST &&
                 rn_dtype_in(map->operands[0]->operand.dtype, RN_FLOATS) &&
                 reads_in_order((rn_use){map, 0});
    return is_it ? map : NULL;
}

rn_buffer *rn_before_widening(const rn_rewriter *r, rn_buffer *buffer, rn_dtype far_enough) {
    for (const rn_step *cast;
         buffer->operand.dtype != far_enough && (cast = rn_cast_nearby(r, buffer));) {
        if (rn_buffer_bytes(cast->operands[0]) >= rn_buffer_bytes(buffer))
            break;
        buffer = cast->operands[0];
    }
    return buffer;
}

static rn_buffer *narrowest(const search *s, rn_buffer *buffer) {
    return rn_before_widening(s->r, buffer, RN_BOOL);
}

/* Casts may lie between the steps of a pattern, but none that rounds more than its input and its
 * result are rounded. Exporters compute some steps of halves in f64 for no reason, but whoever
 * does that with f32 means it. */
static bool has_harmless_casts(const search *s, const rn_match *m) {
    rn_buffer *x = rn_match_buffer(m, RN_T_X);
    rn_dtype input = x ? narrowest(s, x)->operand.dtype : RN_F32;
    unsigned harmless = 1U << RN_F32 | 1U << input | 1U << s->dtype;
    if (s->dtype != RN_F32)
        harmless |= 1U << RN_F64;
    return input != RN_F64 && !(m->dtypes & ~harmless);
}

/* The step that computes what is used there, if it is the opcode or the reduction `token`. */
static const rn_step *find_step(search *s, rn_match *m, int token, rn_use use) {
    rn_buffer *buffer =
        use.input == ROOT ? rn_step_output(use.step) : use.step->operands[use.input];
    for (const rn_step *cast; (cast = rn_cast_nearby(s->r, buffer)); buffer = cast->operands[0])
        if (!add_step(s, m, cast))
            return NULL;
    const rn_step *step =
        rn_producer_nearby(s->r, buffer, token < RN_OPCODE_COUNT ? RN_MAP : RN_REDUCE);
    if (!step)
        return NULL;
    const rn_axis_desc *axis = &step->desc.axis;
    bool is_it =
        token < RN_OPCODE_COUNT
            ? (int)rn_kernel_lone_opcode(&step->desc) == token
            : axis->combine == (token == RN_T_SUM ? RN_EW_ADD : RN_EW_MAX) &&
                  agree_on_frame(s, m, (rn_shape){3, {axis->outer, axis->length, axis->inner}});
    is_it = is_it && (use.input == ROOT || reads_in_order(use) || spreads_along_frame(s, m, use));
    return is_it && add_step(s, m, step) ? step : NULL;
}

static bool is_weighted_product(search *s, rn_match *m, const rn_buffer *buffer) {
    const rn_step *product = rn_producer_nearby(s->r, buffer, RN_CONV);
    if (!product)
        product = rn_producer_nearby(s->r, buffer, RN_MATMUL);
    if (!product || !s->r->ir->options->constant_folding || buffer->operand.dtype != RN_F32 ||
        s->dtype != RN_F32)
        return false;
    const rn_buffer *weights = product->operands[1];
    const rn_matmul_desc *p = &product->desc.matmul;
    bool is_one_matrix = product->desc.family == RN_CONV || weights->operand.count == p->k * p->n;
    return weights->is_constant && weights->readers <= MAX_WEIGHT_READERS && is_one_matrix &&
           add_step(s, m, product);
}

static bool is_per_column(search *s, const rn_match *m, rn_use use, float least) {
    const rn_buffer *product = rn_match_buffer(m, RN_T_PRODUCT);
    rn_buffer *buffer = use.step->operands[use.input];
    rn_shape rows = rn_product_rows(&product->producer->desc);
    rn_view view;
    if (buffer->operand.count > rows.dims[1] ||
        !rn_view_reshape(&use.step->desc.views[use.input], &use.step->desc.map, &rows, &view) ||
        view.strides[0])
        return false;
    const float *numbers = rn_known_elements(s->r, buffer);
    for (int64_t i = 0; numbers && i < buffer->operand.count; i++)
        if (!(fabsf(numbers[i]) >= least && fabsf(numbers[i]) <= (float)RN_MODERATE))
            return false;
    return numbers != NULL;
}

/* NaN if it is not a constant number. */
static double number_in(search *s, rn_buffer *buffer) {
    double number;
    return buffer->operand.count == 1 && rn_known_number(s->r, buffer, &number) ? number
                                                                                : (double)NAN;
}

/* A graph of halves has its numbers rounded to them. */
static bool is_number(search *s, rn_buffer *buffer, double wanted) {
    double number = number_in(s, buffer);
    return fabs(number - wanted) <= fabs(wanted) * CLOSE_ENOUGH ||
           number == rn_scalar_cast((rn_scalar){.f = wanted}, RN_F64, s->dtype).f;
}

static bool suits_name(search *s, rn_match *m, int name, rn_use use) {
    rn_buffer *buffer = use.step->operands[use.input];
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every operand has a buffer */
    bool is_whole = buffer->operand.count == rn_step_output(s->r->step)->operand.count;
    if (name == RN_T_X)
        return is_whole && reads_in_order(use);
    if (name == RN_T_EPSILON)
        return number_in(s, buffer) >= 0;
    if (name == RN_T_PRODUCT)
        return is_whole && reads_in_order(use) && is_weighted_product(s, m, buffer);
    return name < RN_T_BIAS ||
           is_per_column(s, m, use, name == RN_T_DIVISOR ? 1 / (float)RN_MODERATE : 0);
}

static bool match_leaf(search *s, rn_match *m, int token, rn_use use) {
    rn_buffer *buffer = use.step->operands[use.input];
    if (token == RN_T_LENGTH)
        return number_in(s, buffer) == (double)m->frame.dims[1];
    if (token >= RN_T_NUMBER)
        return is_number(s, buffer, rn_pattern_numbers[token - RN_T_NUMBER]);
    rn_use *known = &m->names[token - RN_T_X];
    if (known->step && token != RN_T_X)
        return known->step == use.step && known->input == use.input;
    if (known->step && narrowest(s, rn_match_buffer(m, RN_T_X)) != narrowest(s, buffer))
        return false;
    *known = use;
    return suits_name(s, m, token, use);
}

static bool reach(search *s, const uint8_t *pattern, const goal *g, const rn_match *so_far) {
    for (; g && !g->at.step; g = g->next)
        pattern = end_of(pattern);
    if (!g) {
        *s->found = *so_far;
        return is_self_contained(s, so_far) && has_harmless_casts(s, so_far);
    }
    int token = *pattern++, arity = rn_pattern_token_arity(token);
    if (token == RN_T_EITHER)
        return reach(s, pattern, &(goal){g->at, &(goal){.next = g->next}}, so_far) ||
               reach(s, end_of(pattern), g, so_far);
    rn_match m = *so_far;
    if (!arity)
        return match_leaf(s, &m, token, g->at) && reach(s, pattern, g->next, &m);
    const rn_step *step = find_step(s, &m, token, g->at);
    if (!step)
        return false;
    if (arity == 1)
        return reach(s, pattern, &(goal){{step, 0}, g->next}, &m);
    bool commutes = token == RN_EW_ADD || token == RN_EW_MUL || token == RN_EW_MAX;
    int orders = commutes && step->operands[0] != step->operands[1] ? 2 : 1;
    for (int first = 0; first < orders; first++)
        if (reach(s, pattern, &(goal){{step, first}, &(goal){{step, !first}, g->next}}, &m))
            return true;
    return false;
}

bool rn_match_find(rn_rewriter *r, const uint8_t *pattern, rn_match *out) {
    search s = {.r = r, .found = out, .dtype = rn_step_output(r->step)->operand.dtype};
    return reach(&s, pattern, &(goal){{r->step, ROOT}, NULL}, &(rn_match){.step_count = 0});
}
