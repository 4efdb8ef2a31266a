/* Checks the importers' prelude as a compiler would, so that a mistake in a branch that no model
 * takes is still found: every name is defined, and every call suits what it calls. */
#include <string.h>

#include "formats/graphdef/table.h"
#include "formats/onnx/model.h"
#include "graph/op_table.h"
#include "tensor/dtype.h"
#include "tests/support/check.h"

/* The names that are bound at one point of a def, innermost first. */
typedef struct name {
    const char *text;
    const rn_statement *def; /* if it names one */
    const struct name *outer;
} name;

typedef struct checker {
    rn_eval_scope scope;
    rn_arena arena;
    const char *def; /* that is being checked */
} checker;

static const name *with_name(checker *c, const name *outer, const char *text,
                             const rn_statement *def) {
    const name *added = rn_arena_copy(&c->arena, &(name){text, def, outer}, 1, sizeof *added);
    require(added);
    return added;
}

static const name *find_name(const name *names, const char *text) {
    while (names && strcmp(names->text, text) != 0)
        names = names->outer;
    return names;
}

static bool is_builtin(const checker *c, const char *text) {
    const rn_builtin *tables[] = {rn_common_builtins, c->scope.cache->dialect->builtins};
    for (size_t i = 0; i < RN_COUNT(tables); i++)
        for (const rn_builtin *builtin = tables[i]; *builtin->name; builtin++)
            if (!strcmp(builtin->name, text))
                return true;
    return false;
}

static bool suits_op(const rn_expr *call, const rn_op_def *op) {
    for (const rn_expr *argument = call->first; argument; argument = argument->next) {
        const rn_param *param = op->params;
        while (argument->kind == RN_EXPR_KEYWORD && param->name &&
               strcmp(param->name, argument->name) != 0)
            param++;
        if (!param->name)
            return false;
    }
    return call->count <= (size_t)rn_op_param_count(op);
}

static bool suits_def(const rn_expr *call, const rn_statement *def) {
    size_t required = 0;
    for (const rn_expr *parameter = def->value->first; parameter; parameter = parameter->next)
        required += parameter->kind == RN_EXPR_NAME;
    return call->count >= required && call->count <= def->value->count;
}

static bool is_valid_call(checker *c, const name *names, const rn_expr *call) {
    const name *bound = find_name(names, call->name);
    if (is_builtin(c, call->name))
        return !bound || !bound->def;
    if (bound && bound->def)
        return suits_def(call, bound->def);
    /* These two take defs, and not their ops' parameters. */
    if (!strcmp(call->name, "while_loop") || !strcmp(call->name, "cond"))
        return call->count >= 3;
    if (rn_op_find(call->name))
        return suits_op(call, rn_op_find(call->name));
    const rn_statement *def = rn_eval_find_def(&c->scope, call->name);
    return def ? suits_def(call, def) : bound != NULL;
}

static bool is_defined(checker *c, const name *names, const char *text) {
    return find_name(names, text) || rn_dtype_from_name(text, strlen(text)) || rn_op_find(text) ||
           rn_eval_find_def(&c->scope, text);
}

static void check_expr(checker *c, const name *names, const rn_expr *expr) {
    if (expr->kind == RN_EXPR_LITERAL)
        return;
    if (expr->kind == RN_EXPR_NAME && !is_defined(c, names, expr->name))
        fail_test("in %s, nothing defines '%s'", c->def, expr->name);
    if (expr->kind == RN_EXPR_CALL && !is_valid_call(c, names, expr))
        fail_test("in %s, the call of '%s' is wrong", c->def, expr->name);
    for (const rn_expr *child = expr->first; child; child = child->next)
        check_expr(c, names, child);
}

static void check_def(checker *c, const name *names, const rn_statement *def) {
    for (const rn_expr *parameter = def->value->first; parameter; parameter = parameter->next)
        names = with_name(c, names, parameter->name, NULL);
    for (const rn_statement *line = def->body; line; line = line->next) {
        if (line->kind == RN_STATEMENT_DEF) {
            check_def(c, names, line);
            names = with_name(c, names, line->value->name, line);
            continue;
        }
        check_expr(c, names, line->value);
        for (const rn_expr *bound = line->names ? line->names->first : NULL; bound;
             bound = bound->next)
            names = with_name(c, names, bound->name, NULL);
    }
}

static size_t count_statements(const rn_statement *statement) {
    return statement ? 1 + count_statements(statement->next) : 0;
}

/* Each file is also parsed whole, to see that parsing one def on demand finds the same. */
static void check_prelude(const rn_format_dialect *dialect) {
    rn_graph *graph;
    assert_ok(rn_graph_create(&graph));
    rn_syntax_cache cache = {.dialect = dialect};
    checker c = {.def = NULL};
    rn_eval_open(&c.scope, graph, &cache, NULL);
    size_t count = 0;
    for (const char *const *text = dialect->prelude; *text; text++) {
        rn_statement *def;
        assert_ok(rn_parse_program(&(rn_source){"prelude", *text, strlen(*text)}, &c.arena, &def));
        for (; def; def = def->next, count++) {
            assert_int_equal(def->kind, RN_STATEMENT_DEF);
            c.def = def->value->name;
            if (rn_op_find(c.def) || is_builtin(&c, c.def))
                fail_test("the def %s is hidden by an op or a builtin", c.def);
            const rn_statement *alone = rn_eval_find_def(&c.scope, c.def);
            require(alone && !alone->next);
            assert_int_equal(count_statements(alone->body), count_statements(def->body));
            check_def(&c, NULL, def);
        }
    }
    assert_int_equal(cache.defs.count, count); /* no two have one name */
    rn_eval_close(&c.scope);
    rn_arena_release(&c.arena);
    rn_syntax_cache_release(&cache);
    rn_graph_free(graph);
}

static void the_onnx_prelude_is_well_formed(void **state) {
    check_prelude(&rn_onnx_dialect);
}

static void the_tensorflow_prelude_is_well_formed(void **state) {
    check_prelude(&rn_tf_dialect);
}

static rn_term every_name_is_seven(void *node, const char *text) {
    return RN_INT(7);
}

static void defs_are_parsed_on_demand_and_see_only_their_parameters(void **state) {
    static const char *const prelude[] = {"\ndef twice(x) {\n  return 2 * x\n}\n"
                                          "def peeks() {\n  return attribute\n}\n"
                                          "def broken() {\n  return +\n}\n",
                                          NULL};
    const rn_format_dialect dialect = {prelude, (const rn_builtin[]){{.name = ""}},
                                       every_name_is_seven};
    rn_graph *graph;
    assert_ok(rn_graph_create(&graph));
    rn_syntax_cache cache = {.dialect = &dialect};
    rn_eval_scope scope;
    rn_eval_open(&scope, graph, &cache, NULL);
    assert_int_equal(rn_eval(&scope, "when(false, broken(), attribute)").number.i, 7);
    assert_int_equal(cache.defs.count, 0);
    assert_int_equal(rn_eval(&scope, "twice(attribute)").number.i, 14);
    rn_eval(&scope, "peeks()");
    assert_fails(scope.b->status, RN_INVALID_ARGUMENT, "unknown name 'attribute'");
    rn_eval_close(&scope);
    rn_syntax_cache_release(&cache);
    rn_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_onnx_prelude_is_well_formed),
        cmocka_unit_test(the_tensorflow_prelude_is_well_formed),
        cmocka_unit_test(defs_are_parsed_on_demand_and_see_only_their_parameters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
