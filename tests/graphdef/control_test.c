/* Functions, If, Case and While, and TensorFlow 1's conditionals, loops and arrays. */
#include "tests/graphdef/sketch.h"

#define INPUTS                                                                              \
    "k Placeholder dtype=i32; p Placeholder dtype=bool; zero Const value=i32:0; one Const " \
    "value=i32:1;"
#define NEGATE "def negate a r=n:y:0; n Neg a; end;"
#define DOUBLE "def double a r=s:z:0; s AddV2 a a; end;"

static void functions_are_called(void **state) {
    (void)state;
    rn_session *s =
        sketched("x Placeholder dtype=f32;"
                 "def best a first=t:values:0 place=t:indices:0; t TopK a k=1; end;"
                 "def convert a r=c:y:0; c Cast a DstT=$to; end;"
                 "def outer a r=c:r:0 same=a; b best a; c convert b:place:0 to=$type; end;"
                 "direct outer x type=i64; called StatefulPartitionedCall x f=&best;"
                 "lost PartitionedCall x f=&absent;");
    assert_gives(s, "x=[1.0, 5, 3]", "direct", "[1]");
    assert_gives(s, "x=[1.0, 5, 3]", "direct:1", "[1, 5, 3]");
    assert_gives(s, "x=[1.0, 5, 3]", "called:0", "[5]");
    assert_fails(run_status(s, "x=1.0", "lost"), RN_UNSUPPORTED, "no function 'absent'");
}

static void a_function_runs_its_control_results(void **state) {
    (void)state;
    rn_session *s = sketched(INPUTS "def guard c ^a; a Assert c; end; def pass c; end;"
                                    "g StatelessIf k p then_branch=&guard else_branch=&pass;"
                                    "y Identity one ^g;");
    assert_gives(s, "k=0; p=false", "y", "1");
    assert_gives(s, "k=3; p=true", "y", "1");
    assert_fails(run_status(s, "k=3; p=false", "y"), RN_INVALID_ARGUMENT, "g/a");
}

static void if_and_case(void **state) {
    (void)state;
    rn_session *s =
        sketched(INPUTS NEGATE DOUBLE
                 "def same a r=a; end; y If k one then_branch=&negate else_branch=&double;"
                 "z Case k k branches=&[negate,same,double];");
    assert_gives(s, "k=7", "y", "-1");
    assert_gives(s, "k=0", "y", "2");
    assert_gives(s, "k=[0]", "y", "-1");
    assert_gives(s, "k=i32:[]", "y", "2");
    assert_gives(s, "k=1", "z", "1");
    assert_gives(s, "k=9", "z", "18");
    assert_gives(s, "k=-4", "z", "-8");
}

static void while_with_a_list(void **state) {
    (void)state;
    rn_session *s = sketched(
        INPUTS
        "def test i n l r=less:z:0; less Less i n; end;"
        "def body i n l a=next:z:0 b=n c=set:output_handle:0; one Const value=i32:1;"
        "next AddV2 i one:output:0; square Square i; set TensorListSetItem l i square:y:0; end;"
        "any Const value=i32:-1; list TensorListReserve any k element_dtype=i32;"
        "loop While zero k list cond=&test body=&body;"
        "y TensorListStack loop:2 any element_dtype=i32;");
    assert_gives(s, "k=4", "y", "[0, 1, 4, 9]");
    assert_gives(s, "k=0", "loop", "0");
}

static void only_the_chosen_side_of_a_switch_runs(void **state) {
    (void)state;
    rn_session *s = sketched(INPUTS "s Switch k p; twelve Const ^t value=i32:12; t Identity s:1;"
                                    "q FloorDiv twelve t; n Neg s; m Merge q n;");
    assert_gives(s, "k=4; p=true", "m", "3");
    assert_gives(s, "k=0; p=false", "m", "0");
    assert_gives(s, "k=4; p=true", "m:1", "0");
    assert_gives(s, "k=4; p=false", "m:1", "1");
    assert_fails(run_status(s, "k=0; p=true", "m"), RN_INVALID_ARGUMENT, "zero");
}

static void conditionals_may_share_a_switch(void **state) {
    (void)state;
    rn_session *s =
        sketched(INPUTS "s Switch k p; a Neg s; b Square s:1; first Merge a b;"
                        "t Switch first p; c AddV2 t s; d Mul t:1 s:1; second Merge c d;");
    assert_gives(s, "k=3; p=true", "second", "27");
    assert_gives(s, "k=3; p=false", "second", "0");
}

static void a_gradient_does_not_spoil_its_conditional(void **state) {
    (void)state;
    rn_session *s = sketched(INPUTS "s Switch k p; a Neg s; b Square s:1; y Merge a b;"
                                    "t Switch y p; da Mul t a; db Mul t:1 b; dy Merge da db;");
    assert_gives(s, "k=3; p=true", "y", "9");
    assert_fails(run_status(s, "k=3; p=true", "dy"), RN_UNSUPPORTED, "from outside");
}

static void with_no_merge_only_the_taken_side_can_be_fetched(void **state) {
    (void)state;
    rn_session *s = sketched(INPUTS "s Switch k p; y Neg s:1; n Square s; q Placeholder dtype=bool;"
                                    "t Switch s:1 q; both Neg t:1;");
    assert_gives(s, "k=3; p=true", "y", "-3");
    assert_gives(s, "k=3; p=false", "n", "9");
    assert_gives(s, "k=3; p=true; q=true", "both", "-3");
    assert_fails(run_status(s, "k=3; p=false", "y"), RN_INVALID_ARGUMENT, "not taken");
    assert_fails(run_status(s, "k=3; p=true", "n"), RN_INVALID_ARGUMENT, "not taken");
    assert_fails(run_status(s, "k=3; p=false; q=true", "both"), RN_INVALID_ARGUMENT, "not taken");
}

static void a_write_that_no_flow_carries_is_not_read_as_zeros(void **state) {
    (void)state;
    rn_session *s = sketched(INPUTS "array TensorArrayV3 one dtype=i32 element_shape=<>;"
                                    "write TensorArrayWriteV3 array zero k array:1;"
                                    "y TensorArrayReadV3 array zero array:1 ^write dtype=i32;");
    assert_fails(run_status(s, "k=3", "y"), RN_UNSUPPORTED, "only a control input");
}

/* for i in range(k): array[i] = i if p else -i */
static void a_frame_with_a_conditional_and_an_array(void **state) {
    (void)state;
    rn_session *s = sketched(
        INPUTS "array TensorArrayV3 k dtype=i32 element_shape=<>;"
               "i0 Enter zero frame_name='f'; flow0 Enter array:1 frame_name='f';"
               "k1 Enter k frame_name='f'; p1 Enter p frame_name='f'; h Enter array frame_name='f';"
               "i Merge i0 i3; flow Merge flow3 flow0; less Less i k1; test LoopCond less;"
               "i1 Switch i test; flow1 Switch flow test; i2 Identity i1:1;"
               "step Const ^i2 value=i32:1; sum Add i2 step; i3 NextIteration sum;"
               "s Switch i2 p1; n Neg s; item Merge n s:1;"
               "write TensorArrayWriteV3 h i2 item flow1:1; flow3 NextIteration write;"
               "done Exit flow1; size TensorArraySizeV3 array done; all Range zero size one;"
               "y TensorArrayGatherV3 array all done dtype=i32;");
    assert_gives(s, "k=3; p=true", "y", "[0, 1, 2]");
    assert_gives(s, "k=4; p=false", "y", "[0, -1, -2, -3]");
    assert_gives(s, "k=0; p=false", "y", "[]");
    assert_fails(run_status(s, "k=3; p=true", "i2"), RN_NOT_FOUND, "inside a loop");
}

static void irregular_control_flow_matters_only_if_needed(void **state) {
    (void)state;
    rn_session *s = sketched(INPUTS "q LogicalNot p; a Switch k p; b Switch k q; m Merge a:1 b:1;"
                                    "e Enter k; n Neg e; out Exit n; y Neg k;");
    assert_gives(s, "k=3", "y", "-3");
    assert_fails(run_status(s, "k=3; p=true", "m"), RN_UNSUPPORTED, "one conditional");
    assert_fails(run_status(s, "k=3; p=true", "m:1"), RN_UNSUPPORTED, "one conditional");
    assert_fails(run_status(s, "k=3; p=true", "out"), RN_UNSUPPORTED, "no nested conditional");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_called),
        cmocka_unit_test(a_function_runs_its_control_results),
        cmocka_unit_test(if_and_case),
        cmocka_unit_test(while_with_a_list),
        cmocka_unit_test(only_the_chosen_side_of_a_switch_runs),
        cmocka_unit_test(conditionals_may_share_a_switch),
        cmocka_unit_test(a_gradient_does_not_spoil_its_conditional),
        cmocka_unit_test(with_no_merge_only_the_taken_side_can_be_fetched),
        cmocka_unit_test(a_write_that_no_flow_carries_is_not_read_as_zeros),
        cmocka_unit_test(a_frame_with_a_conditional_and_an_array),
        cmocka_unit_test(irregular_control_flow_matters_only_if_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
