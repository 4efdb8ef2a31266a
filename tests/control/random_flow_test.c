/* Seeded random nests of branches, loops and lists, against an interpreter of the same program. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "tests/control/ways.h"
#include "tests/support/random_graph.h"
#include "tests/support/round_trip.h"
#include "tests/support/same_graph.h"

/* Everything is i32, and wraps. A vector has WIDTH elements, and a list WIDTH vectors. */
typedef enum kind { NUMBER, VECTOR, LIST, KIND_COUNT } kind;
enum { WIDTH = 3, MOST_VALUES = 1024, MOST_CARRIED = 4, DEEPEST = 3, RUNS = 3 };

typedef struct value {
    uint32_t at[WIDTH][WIDTH]; /* a number is at[0][0], and a vector at[0] */
} value;

static uint32_t index_of(const value *v) {
    return (uint32_t)(((int32_t)v->at[0][0] % WIDTH + WIDTH) % WIDTH);
}

/* The source of an op, with its operands a, b and c, and its element [i][j]. */
#define OPS(X)                                                                                     \
    X(same_number, NUMBER, "N", "identity($a)", A)                                                 \
    X(same_vector, VECTOR, "V", "identity($a)", a->at[0][j])                                       \
    X(same_list, LIST, "L", "identity($a)", a->at[i][j])                                           \
    X(sum, NUMBER, "NN", "$a + $b", A + B)                                                         \
    X(difference, NUMBER, "NN", "$a - $b", A - B)                                                  \
    X(mixed, NUMBER, "N", "$a * 7 + 1", A * 7 + 1)                                                 \
    X(total, NUMBER, "V", "reduce_sum($a)", a->at[0][0] + a->at[0][1] + a->at[0][2])               \
    X(element, NUMBER, "VN", "$a[$b % 3]", a->at[0][index_of(b)])                                  \
    X(measured, NUMBER, "NN", "size(range($a % 3)) + $b", index_of(a) + B)                         \
    X(checked, NUMBER, "NN", "with_dependencies($a, assert($b == $b))", A)                         \
    X(scaled, VECTOR, "VNV", "$a * $b + $c", a->at[0][j] * B + c->at[0][j])                        \
    X(reversed, VECTOR, "V", "$a[::-1]", a->at[0][WIDTH - 1 - j])                                  \
    X(rotated, VECTOR, "VN", "reshape(concat([$a, $a], 0)[$b % 3:$b % 3 + 3], [3])",               \
      a->at[0][(j + index_of(b)) % WIDTH])                                                         \
    X(item, VECTOR, "LN", "tensor_list_get_item($a, $b % 3, i32, [3])", a->at[index_of(b)][j])     \
    X(joined, VECTOR, "L", "reduce_sum(tensor_list_stack($a, i32, [3]), 0)",                       \
      a->at[0][j] + a->at[1][j] + a->at[2][j])                                                     \
    X(rows, LIST, "VV", "tensor_list_from_tensor(stack([$a, $b, $a]))", (i % 2 ? b : a)->at[0][j]) \
    X(written, LIST, "LNV", "tensor_list_set_item($a, $b % 3, $c)",                                \
      i == index_of(b) ? c->at[0][j] : a->at[i][j])                                                \
    X(scattered, LIST, "LVV", "tensor_list_scatter($a, [2, 0], stack([$b, $c]))",                  \
      i == 1 ? a->at[1][j] : (i ? b : c)->at[0][j])

#define A (a->at[0][0])
#define B (b->at[0][0])
#define AS_FUNCTION(name, result, operands, text, element)                                         \
    static uint32_t name(const value *a, const value *b, const value *c, uint32_t i, uint32_t j) { \
        return (void)b, (void)c, (void)i, (void)j, (element);                                      \
    }
#define AS_ROW(name, result, operands, text, element) {result, operands, text, name},
OPS(AS_FUNCTION)

static const struct op {
    kind result;
    const char *operands, *text;
    uint32_t (*element)(const value *, const value *, const value *, uint32_t, uint32_t);
} ops[] = {OPS(AS_ROW)};

/* Value n is named vn. Those of a statement, and a loop's variables, are numbered in a row. */
typedef struct block {
    struct statement *first;
    int results[MOST_CARRIED];
} block;

typedef struct statement {
    const struct op *op; /* NULL for a cond or a loop */
    bool is_loop, tests_flag;
    int operands[3]; /* a cond compares two; a loop takes its number of steps from one */
    int first, count;
    int initial[MOST_CARRIED], counter; /* the loop's variables follow its counter */
    block blocks[2];
    struct statement *next;
} statement;

/* ---- Making a program ---- */

enum { X, Y, V, L, GIVEN_COUNT };
static const char prelude[] = "input flag: bool; input v0, v1: i32; input v2: i32[3]\n"
                              "v3 = tensor_list(3, [3])\n";

typedef struct maker {
    uint64_t seed;
    rn_arena arena;
    rn_text source;
    kind kinds[MOST_VALUES];
    int count, visible[MOST_VALUES], visible_count;
} maker;

static int below(maker *m, int end) {
    return (int)random_between(&m->seed, 0, end - 1);
}

static int add_value(maker *m, kind k) {
    require(m->count < MOST_VALUES);
    m->kinds[m->count] = k;
    return m->visible[m->visible_count++] = m->count++;
}

/* Mostly a recent one, so that little of the program is pruned. */
static int pick(maker *m, kind k) {
    for (int at = m->visible_count - 1;; at = (at + m->visible_count - 1) % m->visible_count)
        if (m->kinds[m->visible[at]] == k && below(m, 2))
            return m->visible[at];
}

static void write_names(maker *m, const int *values, int first, int count) {
    for (int i = 0; i < count; i++)
        rn_text_printf(&m->source, "%sv%d", i ? ", " : "", values ? values[i] : first + i);
}

static void make_op(maker *m, statement *s) {
    s->op = &ops[below(m, (int)RN_COUNT(ops))];
    for (int i = 0; s->op->operands[i]; i++)
        s->operands[i] = pick(m, (kind)strcspn("NVL", (char[]){s->op->operands[i], '\0'}));
    s->first = add_value(m, s->op->result);
    rn_text_printf(&m->source, "v%d = ", s->first);
    for (const char *at = s->op->text; *at; at++)
        if (*at == '$')
            rn_text_printf(&m->source, "v%d", s->operands[*++at - 'a']);
        else
            rn_text_printf(&m->source, "%c", *at);
}

static statement *make_statements(maker *m, int depth, int count);

static void make_block(maker *m, block *b, int depth, const kind *kinds, int count) {
    b->first = make_statements(m, depth, below(m, 5));
    for (int i = 0; i < count; i++)
        b->results[i] = pick(m, kinds[i]);
    rn_text_printf(&m->source, "return ");
    write_names(m, b->results, 0, count);
}

static void make_control(maker *m, statement *s, int depth) {
    kind kinds[MOST_CARRIED];
    s->is_loop = below(m, 2);
    s->tests_flag = !below(m, 3);
    s->count = 1 + below(m, MOST_CARRIED);
    for (int i = 0; i < 2; i++)
        s->operands[i] = pick(m, NUMBER);
    for (int i = 0; i < s->count; i++)
        s->initial[i] = pick(m, kinds[i] = (kind)below(m, KIND_COUNT));
    int outer = m->visible_count, id = add_value(m, NUMBER);
    s->counter = id;
    m->visible_count = outer + s->is_loop;
    for (int i = 0; s->is_loop && i < s->count; i++)
        add_value(m, kinds[i]);
    for (int side = 0; side < 2; side++) {
        rn_text_printf(&m->source, "def %c%d(", "fg"[side], id);
        if (s->is_loop)
            write_names(m, NULL, id + 1, s->count);
        if (s->is_loop)
            rn_text_printf(&m->source, ", v%d", id);
        rn_text_printf(&m->source, ") {\n");
        if (s->is_loop && !side)
            rn_text_printf(&m->source, "return v%d < v%d %% 3 * 2", id, s->operands[0]);
        else
            make_block(m, &s->blocks[side], depth + 1, kinds, s->count);
        if (s->is_loop && side)
            rn_text_printf(&m->source, ", v%d + 1", id);
        rn_text_printf(&m->source, "\n}\n");
        if (side || !s->is_loop)
            m->visible_count = outer;
    }
    s->first = m->count;
    for (int i = 0; i < s->count; i++)
        add_value(m, kinds[i]);
    write_names(m, NULL, s->first, s->count);
    if (s->is_loop) {
        rn_text_printf(&m->source, ", _ = while_loop(f%d, g%d, [", id, id);
        write_names(m, s->initial, 0, s->count);
        rn_text_printf(&m->source, ", 0])");
    } else {
        rn_label test = rn_label_printf("v%d < v%d", s->operands[0], s->operands[1]);
        rn_text_printf(&m->source, " = cond(%s, f%d, g%d)", s->tests_flag ? "flag" : test.text, id,
                       id);
    }
}

static statement *make_statements(maker *m, int depth, int count) {
    statement *first = NULL, **link = &first;
    for (; count--; link = &(*link)->next) {
        statement *s = *link = RN_NEW(&m->arena, statement, 1);
        require(s);
        int scope = below(m, 10);
        if (scope < 2)
            rn_text_printf(&m->source, "with device('%s') {\n", scope ? "CPU" : "GPU:1");
        if (scope == 2)
            rn_text_printf(&m->source, "with colocate_with(v%d) {\n", pick(m, VECTOR));
        if (depth < DEEPEST && !below(m, 3))
            make_control(m, s, depth);
        else
            make_op(m, s);
        rn_text_printf(&m->source, scope <= 2 ? " }\n" : "\n");
    }
    return first;
}

/* ---- Interpreting it ---- */

typedef struct interpreter {
    value values[MOST_VALUES];
    bool flag;
    int overridden; /* an inner value that is fed the same as X or V; or -1 */
    const kind *kinds;
} interpreter;

static void pass(interpreter *in, const int *from, int to, int count) {
    value passed[MOST_CARRIED];
    for (int i = 0; i < count; i++)
        passed[i] = in->values[from[i]];
    memcpy(&in->values[to], passed, (size_t)count * sizeof *passed);
}

static void interpret(interpreter *in, const statement *s) {
    for (value *v = in->values; s; s = s->next) {
        const value *a = &v[s->operands[0]], *b = &v[s->operands[1]], *c = &v[s->operands[2]];
        if (s->op) {
            for (uint32_t i = 0; i < WIDTH * WIDTH; i++)
                v[s->first].at[i / WIDTH][i % WIDTH] =
                    s->op->element(a, b, c, i / WIDTH, i % WIDTH);
        } else if (s->is_loop) {
            pass(in, s->initial, s->counter + 1, s->count);
            for (uint32_t step = 0; step < 2 * index_of(a); step++) {
                v[s->counter].at[0][0] = step;
                interpret(in, s->blocks[1].first);
                pass(in, s->blocks[1].results, s->counter + 1, s->count);
            }
            memcpy(&v[s->first], &v[s->counter + 1], (size_t)s->count * sizeof *v);
        } else {
            const block *taken = &s->blocks[!(s->tests_flag ? in->flag : (int32_t)A < (int32_t)B)];
            interpret(in, taken->first);
            pass(in, taken->results, s->first, s->count);
        }
        if (in->overridden >= 0)
            v[in->overridden] = v[in->kinds[in->overridden] == NUMBER ? X : V];
    }
}

/* ---- Comparing the two ---- */

static void check_run(maker *m, const statement *program, rn_session *session, const char *way) {
    static interpreter in;
    in = (interpreter){.flag = below(m, 2), .kinds = m->kinds};
    in.overridden = m->visible[below(m, m->visible_count)];
    if (in.overridden < GIVEN_COUNT || m->kinds[in.overridden] == LIST)
        in.overridden = -1;
    rn_tensor *given[L + 1];
    rn_feed feeds[L + 2] = {[L] = {.name = "flag"}};
    rn_label names[MOST_VALUES];
    for (int i = 0; i < m->count; i++)
        names[i] = rn_label_printf("v%d", i);
    for (int i = X; i <= V; i++) {
        for (int j = 0; j < WIDTH; j++)
            in.values[i].at[0][j] = (uint32_t)(below(m, 21) - 10);
        assert_ok(rn_tensor_wrap(RN_I32, i == V, (int64_t[]){WIDTH}, &in.values[i], &given[i]));
        feeds[i] = (rn_feed){names[i].text, given[i]};
    }
    feeds[L].tensor = given[L] = tensor_from(in.flag ? "true" : "false");
    if (in.overridden >= 0)
        feeds[L + 1] =
            (rn_feed){names[in.overridden].text, given[m->kinds[in.overridden] == NUMBER ? X : V]};
    rn_fetch fetches[MOST_VALUES];
    int fetched_values[MOST_VALUES];
    size_t count = 0;
    for (const int *id = m->visible; id < m->visible + m->visible_count; id++) {
        if (m->kinds[*id] == LIST || !below(m, 3))
            continue;
        fetched_values[count] = *id;
        fetches[count++] = (rn_fetch){names[*id].text, NULL};
    }
    if (rn_session_run(session, feeds, L + 1 + (size_t)(in.overridden >= 0), fetches, count))
        fail_test("with \"%s\": %s\n%s", way, rn_error_message(), rn_text_chars(&m->source));
    interpret(&in, program);
    for (size_t i = 0; i < count; i++) {
        size_t length = m->kinds[fetched_values[i]] == NUMBER ? 1 : WIDTH;
        if (rn_tensor_count(fetches[i].tensor) != length ||
            memcmp(rn_tensor_data(fetches[i].tensor), &in.values[fetched_values[i]], 4 * length) !=
                0)
            fail_test("with \"%s\", %s is wrong in\n%s", way, fetches[i].name,
                      rn_text_chars(&m->source));
        rn_tensor_free(fetches[i].tensor);
    }
    for (int i = 0; i <= L; i++)
        rn_tensor_free(given[i]);
}

static void check_copy(maker *m, const statement *program, graph_change *change, const char *way) {
    rn_graph *graph, *copy;
    assert_ok(rn_graph_parse(rn_text_chars(&m->source), &graph));
    assert_ok(change(graph, &copy));
    rn_graph_free(graph);
    rn_session *session = session_of(copy, "");
    for (int run = 0; run < RUNS; run++)
        check_run(m, program, session, way);
    rn_session_free(session);
    rn_graph_free(copy);
}

static void check_program(uint64_t seed) {
    maker m = {.seed = seed};
    rn_text_printf(&m.source, "# seed %d\n%s", (int)seed, prelude);
    for (int i = X; i <= L; i++)
        add_value(&m, i == L ? LIST : i == V ? VECTOR : NUMBER);
    const statement *program = make_statements(&m, 0, 8);
    IN_EVERY_WAY(rn_text_chars(&m.source),
                 for (int run = 0; run < RUNS; run++) check_run(&m, program, session, ways[way]));
    check_copy(&m, program, round_trip, "the saved source");
    check_copy(&m, program, checked_clone, "a clone");
    rn_text_release(&m.source);
    rn_arena_release(&m.arena);
}

static void runs_give_what_the_interpreter_does(void **state) {
    for (uint64_t seed = 0; seed < (full_run() ? 1000U : 100U); seed++)
        check_program(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(runs_give_what_the_interpreter_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
