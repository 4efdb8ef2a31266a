/* The three attention kernels on the doubles, against the reference kernel. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/engine.h"
#include "ops/attention.h"
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/attention_case.h"
#include "tests/support/check.h"

#define TILES "NVRTC attention by tiles"
#define TENSOR "NVRTC attention on tensor cores"
#define QUERY "NVRTC attention by query"

static rig r;

typedef struct problem {
    const char *kernel, *capability;
    attention_form form;
} problem;

static void pose(kernel_case *c, const problem *p, uint64_t seed) {
    bool is_by_query = strcmp(p->kernel, QUERY) == 0;
    case_begin(c, RN_ATTENTION, seed);
    rn_attention_desc *a = &c->desc.attention;
    *a = (rn_attention_desc){
        .size = p->form.size, .value_size = p->form.value_size, .scale = 4 / sqrt(p->form.size)};
    a->batch = (rn_shape){1, {case_between(c, 1, 2)}};
    a->key_heads = case_between(c, 1, 2);
    a->heads = a->key_heads * (is_by_query ? case_between(c, 1, 2) : 2);
    /* The doubles' card takes up to as many queries as it has multiprocessors one by one. */
    int64_t few = r.gpu->info.processors / (a->batch.dims[0] * a->heads);
    a->queries =
        is_by_query ? case_between(c, 1, RN_MAX(RN_MIN(few, 3), 1)) : few + 1 + case_extent(c, 70);
    a->keys = p->form.appends + case_extent(c, is_by_query ? 300 : 150);
    a->appended = p->form.appends ? case_extent(c, a->keys - 1) : 0;
    case_add_attention(c, &p->form);

    /* Tensor cores round each weight to the dtype, by half of its epsilon at most. */
    double weight_ulps = p->form.dtype == RN_F16 ? 0x1p12 : 0x1p15;
    c->ulps = strcmp(p->kernel, TENSOR) == 0 ? weight_ulps : 16;
    c->magnitude = 1;
}

/* ---- Planted bugs, each of which changes one place in a kernel's source ---- */

static const struct plant {
    int problem;
    const char *sound, *buggy, *symptom;
} plants[] = {
    {0, "__syncthreads();\n        add_values", "add_values", "missing barrier"},
    {1, "+ lane % 16]", "+ lane % 8]", "element"},
    {2, "total *= fade;", "", "element"},
    /* Only a full run goes on from here. */
    {0, "key <= last_key(query) ? x", "key < last_key(query) ? x", "element"},
    {0, "gives_zeros ? 0", "false ? 0", "element"},
    {1, "__syncthreads();\n        next_keys.finish", "next_keys.finish", "missing barrier"},
    {1, "\"f\"(high), \"f\"(low)", "\"f\"(low), \"f\"(high)", "element"},
    {2, "row - (Index)p.first_appended", "row - (Index)p.first_appended + 1", "overrun"},
    {2, "__syncthreads();\n    if (thread", "if (thread", "missing barrier"},
};

static const struct plant *planted;
static const rn_cuda_route *sound_route;
static const char *own_path;

static rn_status generate_with_bug(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    RN_TRY(sound_route->generate(jit, desc));
    rn_text sound = jit->source;
    const char *at = strstr(sound.chars, planted->sound);
    require(at);
    jit->source = (rn_text){0};
    rn_text_printf(&jit->source, "%.*s%s%s", (int)(at - sound.chars), sound.chars, planted->buggy,
                   at + strlen(planted->sound));
    rn_text_release(&sound);
    return RN_OK;
}

static rn_status prepare_with_bug(rn_device *device, const rn_kernel_desc *desc,
                                  rn_constant *const *constants, rn_kernel **out) {
    static rn_cuda_route route;
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    require(!rn_cuda_choose_route(device, &gpu->card, &(rn_cuda_inquiry){0}, desc, &sound_route));
    route = *sound_route;
    route.generate = generate_with_bug;
    return rn_cuda_prepare_on(&route, gpu, desc, constants, out);
}

/* ---- The tests ---- */

/* The seeds change only what is an argument of the kernel, so that they compile little. */
static void check_problem(const problem *p, uint64_t first_seed, int seeds) {
    bool is_too_old = strcmp(p->capability, "75") < 0; /* for NVRTC 13 */
    use_doubles(is_too_old ? "12" : "13");
    doubles_set("CAPABILITY", p->capability);
    rig_init(&r, is_too_old ? DOUBLES_DIR "/12" : DOUBLES_DIR "/13");
    rig_open(&r);
    for (int i = 0; i < seeds; i++) {
        kernel_case c;
        pose(&c, p, first_seed + (uint64_t)i);
        c.prepare = planted ? prepare_with_bug : NULL;
        case_result result = check_case(r.gpu, &c);
        if (!result.supported)
            fail_test("refused, and the log says: %s", r.log);
        assert_string_equal(result.kernel, p->kernel);
        case_release(&c);
    }
    rig_close(&r);
}

static const problem problems[] = {
    {TILES, "86", {RN_F32, 64, 64, BOOLEAN, false, false}},
    {TENSOR, "86", {RN_F16, 64, 64, GUARDED, false, false}},
    {QUERY, "86", {RN_F32, 64, 64, GATED, true, false}},
    /* Only a full run goes on from here. */
    {TILES, "86", {RN_F32, 128, 128, ADDED, true, false}},
    {TILES, "86", {RN_F32, 256, 256, UNMASKED, false, false}},
    {TILES, "70", {RN_F16, 80, 24, STACKED, false, false}},
    {TILES, "75", {RN_BF16, 5, 33, FILLED, false, true}},
    {TENSOR, "75", {RN_F16, 40, 72, FILLED, true, false}},
    {TENSOR, "90", {RN_BF16, 128, 128, STACKED, false, false}},
    {TENSOR, "86", {RN_F16, 256, 160, ADDED, false, false}},
    {TENSOR, "86", {RN_F16, 3, 17, GATED, true, true}},
    {QUERY, "90", {RN_F16, 96, 96, ADDED, false, false}},
    {QUERY, "86", {RN_F32, 256, 255, FILLED, false, true}},
    {QUERY, "75", {RN_BF16, 1, 2, UNMASKED, true, true}},
};

static void each_form_matches_the_reference(void **state) {
    for (size_t i = 0; i < (full_run() ? RN_COUNT(problems) : 3); i++)
        check_problem(&problems[i], 100 * i, full_run() ? 6 : 3);
}

static void other_attentions_are_declined(void **state) {
    static const problem declined[] = {{.form = {.dtype = RN_F64, .size = 8, .value_size = 8}},
                                       {.form = {.dtype = RN_F32, .size = 257, .value_size = 8}},
                                       {.form = {.dtype = RN_F16, .size = 8, .value_size = 129}}};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < RN_COUNT(declined); i++) {
        kernel_case c;
        problem p = declined[i];
        p.kernel = TILES;
        pose(&c, &p, 1);
        assert_false(check_case(r.gpu, &c).supported);
        case_release(&c);
    }
    rig_close(&r);
}

static void run_plant(void **state) {
    check_problem(&problems[planted->problem], 100 * (uint64_t)planted->problem, 3);
}

/* A finding ends the process, so each runs in one of its own. */
static void planted_bugs_are_caught(void **state) {
    use_doubles("13");
    for (size_t i = 0; i < (full_run() ? RN_COUNT(plants) : 3); i++) {
        char output[4096];
        /* NOLINTNEXTLINE(cert-env33-c): the command is this program */
        FILE *child = popen(rn_label_printf("'%s' %zu 2>&1", own_path, i).text, "r");
        require(child);
        output[fread(output, 1, sizeof output - 1, child)] = 0;
        assert_int_not_equal(pclose(child), 0);
        assert_contains(output, plants[i].symptom);
    }
}

/* Every kernel of the doubles then gives a wrong answer, so every form must be turned off. */
static void a_form_that_fails_its_check_is_turned_off(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    /* NVRTC itself is checked on first use too, so that must come first. */
    case_map(&c, RN_F32, RN_EW_ADD, (rn_scalar){.f = 1}, 4);
    assert_true(check_case(r.gpu, &c).supported);
    case_release(&c);
    doubles_set("WRONG", "nvrtc");
    pose(&c, &problems[1], 1);
    assert_false(check_case(r.gpu, &c).supported);
    assert_contains(r.log, "f16 tensor cores is turned off");
    assert_contains(r.log, "by tiles is turned off");
    doubles_set("WRONG", NULL);
    case_release(&c);
    rig_close(&r);
}

/* With the number of a plant, it runs that. */
int main(int argc, char **argv) {
    const struct CMUnitTest plant[] = {cmocka_unit_test(run_plant)};
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_form_matches_the_reference),
                                       cmocka_unit_test(other_attentions_are_declined),
                                       cmocka_unit_test(planted_bugs_are_caught),
                                       cmocka_unit_test(a_form_that_fails_its_check_is_turned_off)};
    own_path = argv[0];
    if (argc == 1)
        return cmocka_run_group_tests(tests, NULL, NULL);
    planted = &plants[strtoul(argv[1], NULL, 10) % RN_COUNT(plants)];
    return cmocka_run_group_tests(plant, NULL, NULL);
}
