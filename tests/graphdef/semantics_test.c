/* Where TensorFlow's meaning is not runnel's own: variables, tables, lists, dead tensors and casts.
 */
#include "base/text.h"
#include "tests/graphdef/sketch.h"

#define CONSTANTS "one Const value=f32:1; ten Const value=f32:10;"
#define REFERENCE CONSTANTS "v VariableV2 dtype=f32 shape=<>; set Assign v one; init NoOp ^set;"
#define RESOURCE CONSTANTS "v VarHandleOp dtype=f32 shape=<>; init AssignVariableOp v one;"

static void a_variable_is_read_only_once_assigned(void **state) {
    (void)state;
    rn_session *s =
        sketched(REFERENCE "y Neg v; add AssignAdd v ten; has IsVariableInitialized v;");
    assert_fails(run_status(s, "", "y"), RN_INVALID_ARGUMENT, "'v' is uninitialised");
    assert_fails(run_status(s, "", "add"), RN_INVALID_ARGUMENT, "'v' is uninitialised");
    assert_gives(s, "v=3.0", "y", "-3");
    assert_gives(s, "", "has", "false");
    assert_gives(s, "", "init", "true");
    assert_gives(s, "", "has", "true");
    assert_gives(s, "", "add", "11");
    assert_gives(s, "", "y", "-11");
}

static void a_node_sees_only_the_writes_that_it_depends_on(void **state) {
    (void)state;
    rn_session *s = sketched(
        RESOURCE
        "add AssignAddVariableOp v ten; before ReadVariableOp v; wait NoOp ^add;"
        "after ReadVariableOp v ^wait; again VarHandleOp dtype=f32 shape=<> shared_name='v';"
        "shared ReadVariableOp again; fresh ReadVariableOp v ^init;");
    assert_gives(s, "", "fresh", "1");
    assert_gives(s, "", "before", "1");
    assert_gives(s, "", "after", "11");
    assert_gives(s, "", "after", "21");
    assert_gives(s, "", "shared", "21");
}

static void writes_that_nothing_orders_all_take_effect(void **state) {
    (void)state;
    rn_session *s = sketched(
        CONSTANTS
        "v VariableV2 dtype=f32 shape=<2>; zeros Const value=f32:[0,0]; init Assign v zeros;"
        "i Const value=i32:[0]; j Const value=i32:[1]; read Identity v;"
        "a ScatterAdd v i one; b ScatterUpdate v j ten; c ScatterAdd v i one;"
        "y Identity read ^a ^b ^c; z Neg read ^a;");
    assert_gives(s, "", "init", "[0, 0]");
    assert_gives(s, "", "y", "[2, 10]");
    assert_gives(s, "", "z", "[-3, -10]");
}

static void a_write_that_cannot_be_kept_is_refused(void **state) {
    (void)state;
    rn_session *s = sketched(
        REFERENCE "p Placeholder dtype=bool shape=<>; s RefSwitch v p; t Switch ten p;"
                  "a AssignAdd s:1 t:1; m Merge t a; two Const value=f32:[1,2]; grow Assign v two;"
                  "adam ApplyAdam v one; step NoOp ^adam;");
    assert_gives(s, "", "init", "true");
    assert_fails(run_status(s, "p=true", "m"), RN_UNSUPPORTED, "TensorFlow's order");
    assert_fails(run_status(s, "", "grow"), RN_UNSUPPORTED, "'grow'");
    assert_fails(run_status(s, "", "step"), RN_UNSUPPORTED, "ApplyAdam");
    assert_gives(s, "", "v", "1");
}

static void a_graph_s_table_needs_no_run_of_its_initialiser(void **state) {
    (void)state;
    rn_session *s =
        sketched(CONSTANTS
                 "t HashTableV2 key_dtype=i64 value_dtype=f32; k Const value=i64:[9,-2,5];"
                 "w Const value=f32:[1,2,3]; init InitializeTableV2 t k w; x Placeholder dtype=i64;"
                 "y LookupTableFindV2 t x ten; m MutableHashTableV2 key_dtype=i64 value_dtype=f32;"
                 "put LookupTableImportV2 m k w; none LookupTableFindV2 m x ten;"
                 "words HashTableV2 key_dtype=string value_dtype=i64; n LookupTableSizeV2 words;");
    assert_gives(s, "x=i64:[[5, -2], [-3, 10], [9, 6]]", "y", "[[3, 2], [10, 10], [1, 10]]");
    assert_gives(s, "", "init", "true");
    assert_gives(s, "x=i64:[5]", "none", "[10]");
    assert_fails(run_status(s, "", "put"), RN_UNSUPPORTED, "cannot change");
    assert_fails(run_status(s, "", "n"), RN_UNSUPPORTED, "keys of the lookup table");
}

static void a_dead_tensor_fails_whatever_made_it(void **state) {
    (void)state;
    static const char *const dead[] = {"s:1", "i", "leaf", "k", "unread:1", "many:0", "many:1"};
    rn_session *s = sketched(
        "x Placeholder dtype=f32; p Placeholder dtype=bool; n Placeholder dtype=i32;"
        "s Switch x p; i Identity s:1; leaf Identity i; k Const value=f32:2 ^i; a Mul i k;"
        "m Merge s a; unread Switch x p; many _SwitchN x n num_outs=3; last Identity many:2;");
    for (size_t i = 0; i < RN_COUNT(dead); i++)
        assert_fails(run_status(s, "x=3.0; p=false; n=7", dead[i]), RN_INVALID_ARGUMENT,
                     "not taken");
    assert_gives(s, "x=3.0; p=false", "s:0", "3");
    assert_gives(s, "x=3.0; p=false", "m", "3");
    assert_gives(s, "x=3.0; p=true", "leaf", "3");
    assert_gives(s, "i=5.0; x=3.0; p=true", "m", "10");
    assert_gives(s, "x=3.0; n=7", "last", "3");
}

/* These are TensorFlow 2.19's results on x86-64. */
static void a_float_that_does_not_fit_casts_as_in_tensorflow(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"u8", "[-1, 256, 300, 3e9, nan]", "[255, 0, 44, 0, 0]"},
        {"i8", "[-1, 300, -129.5]", "[-1, 44, 127]"},
        {"u16", "[-1, 70000]", "[65535, 4464]"},
        {"i32", "[3e9, -inf, nan, -1.9]", "[-2147483648, -2147483648, -2147483648, -1]"},
        {"u32", "[-1, 5e9]", "[4294967295, 705032704]"},
        {"i64", "[1e19, 3e9]", "[-9223372036854775808, 3000000000]"},
        {"u64", "[-1, 1e19, 2e19]",
         "[18446744073709551615, 10000000000000000000, 9223372036854775808]"},
        {"u8", "[-1, 300, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 256, -1, 300]",
         "[0, 255, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 44]"},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_label graph = rn_label_printf("x Placeholder dtype=f64; y Cast x DstT=%s;", cases[i][0]);
        assert_gives(sketched(graph.text), rn_label_printf("x=f64:%s", cases[i][1]).text, "y",
                     cases[i][2]);
    }
}

static void only_a_dynamic_list_grows(void **state) {
    (void)state;
    rn_session *s = sketched(
        "i Placeholder dtype=i32 shape=<>; two Const value=i32:2; any Const value=i32:-1;"
        "l TensorListReserve any two; set TensorListSetItem l i i; fixed TensorListLength set;"
        "more TensorListSetItem l i i resize_if_index_out_of_bounds=true; grown TensorListLength "
        "more;"
        "a TensorArrayV3 two; w TensorArrayWriteV3 a i i a:1; size TensorArraySizeV3 a w;"
        "d TensorArrayV3 two dynamic_size=true; v TensorArrayWriteV3 d i i d:1;"
        "dynamic TensorArraySizeV3 d v;");
    assert_gives(s, "i=1", "fixed", "2");
    assert_gives(s, "i=1", "size", "2");
    assert_fails(run_status(s, "i=2", "fixed"), RN_INVALID_ARGUMENT, "outside a list of length 2");
    assert_fails(run_status(s, "i=2", "size"), RN_INVALID_ARGUMENT, "outside a list of length 2");
    assert_gives(s, "i=2", "grown", "3");
    assert_gives(s, "i=2", "dynamic", "3");
}

static void what_no_run_can_need_is_not_listed(void **state) {
    (void)state;
    rn_graph *graph = graph_from(
        sketch("p Placeholder dtype=bool; spare Placeholder dtype=f32; text Const value=string:no;"
               "unused_control_flow_input Placeholder dtype=f32; check Assert p text T={string};"
               "unused_control_flow_input_1 Placeholder dtype=variant; y LogicalNot p ^check;"));
    assert_int_equal(rn_graph_count(graph, RN_INPUTS), 2);
    for (size_t i = 0; i < rn_graph_count(graph, RN_NODES); i++)
        assert_null(rn_value_unsupported(rn_graph_at(graph, RN_NODES, i)));
    rn_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variable_is_read_only_once_assigned),
        cmocka_unit_test(a_node_sees_only_the_writes_that_it_depends_on),
        cmocka_unit_test(writes_that_nothing_orders_all_take_effect),
        cmocka_unit_test(a_write_that_cannot_be_kept_is_refused),
        cmocka_unit_test(a_graph_s_table_needs_no_run_of_its_initialiser),
        cmocka_unit_test(a_dead_tensor_fails_whatever_made_it),
        cmocka_unit_test(a_float_that_does_not_fit_casts_as_in_tensorflow),
        cmocka_unit_test(only_a_dynamic_list_grows),
        cmocka_unit_test(what_no_run_can_need_is_not_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
