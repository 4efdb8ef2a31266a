/* A CUDA backend with its options and its log, and small cases to run on it. */
#include "tests/cuda/rig.h"

#include <stdio.h>
#include <string.h>

#include "devices/cuda/gpu.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"

static void keep_line(void *context, rn_log_level level, const char *line) {
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    rig *r = context;
    size_t used = strlen(r->log);
    snprintf(r->log + used, sizeof r->log - used, "%s: %s\n", levels[level], line);
}

void rig_init(rig *r, const char *library_path) {
    *r = (rig){.config = {.logger = {RN_LOG_DEBUG, keep_line, r},
                          .library_path = (char *)library_path,
                          .cache_dir = "off"}};
}

void rig_open(rig *r) {
    assert_ok(rn_cuda_open(&r->config, &r->backend));
    r->gpu = r->backend->device_count ? r->backend->devices[0] : NULL;
}

void rig_open_doubles(rig *r, const char *release) {
    rig_init(r, use_doubles(release));
    rig_open(r);
    require(r->gpu);
}

void rig_close(rig *r) {
    RN_LIST(rn_shared *) loaded = {0};
    for (int component = 0; component < RN_CUDA_COMPONENTS; component++) {
        const rn_library *library = &((rn_cuda_backend *)r->backend)->loader.libraries[component];
        for (size_t i = 0; i < library->companions.count; i++)
            assert_ok(RN_PUSH(loaded, library->companions.items[i]));
        assert_ok(RN_PUSH(loaded, library->shared));
    }
    r->backend->destroy(r->backend);
    while (loaded.count)
        rn_shared_unload(loaded.items[--loaded.count]);
    rn_free(loaded.items);
    r->backend = NULL;
    r->gpu = NULL;
}

void case_map(kernel_case *c, rn_dtype dtype, rn_opcode opcode, rn_scalar constant, int64_t count) {
    case_begin(c, RN_MAP, 1);
    c->desc.map = (rn_shape){1, {count}};
    c->views[case_add_input(c, dtype, count, VALUES_COARSE)].strides[0] = 1;
    case_add_instr(c, (rn_instr){RN_EW_LOAD, (uint8_t)dtype});
    case_add_instr(
        c, (rn_instr){.opcode = RN_EW_CONST, .dtype = (uint8_t)dtype, .constant = constant});
    case_add_instr(c, (rn_instr){(uint8_t)opcode, (uint8_t)dtype, {0, 1}});
    case_add_instr(c, (rn_instr){RN_EW_STORE, (uint8_t)dtype, {2}});
    case_add_output(c, dtype, count);
}

void case_matmul(kernel_case *c, rn_dtype dtype, int64_t m, int64_t n, int64_t k) {
    case_begin(c, RN_MATMUL, 1);
    c->desc.matmul =
        (rn_matmul_desc){.m = m, .n = n, .k = k, .a = {.leading = k}, .b = {.leading = n}};
    case_add_input(c, dtype, m * k, VALUES_COARSE);
    case_add_input(c, dtype, k * n, VALUES_COARSE);
    case_add_output(c, dtype, m * n);
}

void case_image(kernel_case *c, rn_family family, rn_dtype dtype) {
    enum { BATCH = 2, CHANNELS = 4 };
    rn_window same = {.input = 6, .output = 3, .size = 3, .stride = 2, .dilation = 1};
    case_begin(c, family, 1);
    c->desc.image = (rn_image_desc){BATCH, CHANNELS, CHANNELS, 1, same, same, false};
    case_add_input(c, dtype, BATCH * 6 * 6 * CHANNELS, VALUES_COARSE);
    if (family == RN_CONV)
        case_add_input(c, dtype, 3 * 3 * CHANNELS * CHANNELS, VALUES_COARSE);
    case_add_output(c, dtype, BATCH * 3 * 3 * CHANNELS);
}

void case_draw(kernel_case *c, rn_distribution distribution, int64_t count) {
    case_begin(c, RN_RANDOM, 1);
    c->desc.distribution = distribution;
    case_add_input(c, RN_U64, 2, VALUES_COARSE);
    memcpy(c->inputs[0], (uint64_t[]){7, 10}, 2 * sizeof(uint64_t));
    case_add_output(c, distribution == RN_RANDOM_BITS ? RN_U32 : RN_F32, count);
    if (distribution == RN_RANDOM_NORMAL) {
        c->ulps = 16;
        c->magnitude = 1;
    }
}
