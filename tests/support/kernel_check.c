/* Runs a case on a device and on the reference kernels, and compares them. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/reference.h"
#include "tests/support/check.h"
#include "tests/support/kernel_case.h"

/* As a float it is a NaN, so a kernel that reads what it was not given spoils its results. */
enum { GUARD_BYTE = 0xff, GUARD_BYTES = 512 };

/* Device memory between two guards, and the host's copy of all three. */
typedef struct buffer {
    void *memory;
    uint8_t *copy;
    size_t start, bytes, total;
} buffer;

typedef struct trial {
    const kernel_case *c;
    rn_device *device;
    rn_stream *stream;
    rn_kernel *kernel;
    int operand_count;
    buffer buffers[CASE_MAX_OPERANDS + 1]; /* the operands, then the scratch */
    void *expected[CASE_MAX_OPERANDS];
    rn_status expected_status;
} trial;

#define fail_trial(t, format, ...)                                                         \
    fail_test("%s case %llu of %s, by '%s': " format, rn_family_name((t)->c->desc.family), \
              (unsigned long long)(t)->c->seed, rn_dtype_name((t)->c->operands[0].dtype),  \
              (t)->kernel->name, __VA_ARGS__)

static size_t operand_bytes(const kernel_case *c, int i) {
    return (size_t)c->operands[i].count * rn_dtype_size(c->operands[i].dtype);
}

static buffer make_buffer(rn_device *device, size_t misalignment, size_t bytes) {
    buffer made = {.start = GUARD_BYTES + misalignment, .bytes = bytes};
    made.total = made.start + bytes + GUARD_BYTES;
    made.copy = malloc(made.total);
    require(made.copy);
    assert_ok(rn_device_alloc(device, made.total, &made.memory));
    return made;
}

static buffer *buffer_of(trial *t, int operand) {
    return &t->buffers[t->c->in_place && operand == t->c->desc.input_count ? 0 : operand];
}

static void upload(trial *t) {
    for (int i = 0; i <= t->operand_count; i++) {
        buffer *b = &t->buffers[i];
        memset(b->copy, GUARD_BYTE, b->total);
        if (i < t->c->desc.input_count)
            memcpy(b->copy + b->start, t->c->inputs[i], b->bytes);
        assert_ok(t->device->vtable->upload(t->stream, b->memory, b->copy, b->total));
    }
}

static rn_status launch(trial *t) {
    void *operands[CASE_MAX_OPERANDS + 1] = {0};
    for (int i = 0; i <= t->operand_count; i++)
        if (!(t->kernel->absorbed_inputs >> i & 1))
            operands[i] = (char *)buffer_of(t, i)->memory + buffer_of(t, i)->start;
    if (t->c->desc.family == RN_RANDOM)
        operands[0] = t->c->inputs[0];
    const rn_kernel *culprit = NULL;
    rn_status status =
        t->kernel->launch(t->kernel, t->stream, operands, operands[t->operand_count]);
    rn_status late = t->device->vtable->wait(t->stream, &culprit);
    return status ? status : late;
}

static void download_part(const trial *t, const buffer *b, size_t from, size_t bytes) {
    assert_ok(
        t->device->vtable->download(t->stream, b->copy + from, (char *)b->memory + from, bytes));
}

/* Scratch holds nothing defined after a launch, so only its guards are read. */
static void download(trial *t) {
    const rn_kernel *culprit = NULL;
    for (int i = 0; i < t->operand_count; i++)
        download_part(t, &t->buffers[i], 0, t->buffers[i].total);
    const buffer *scratch = &t->buffers[t->operand_count];
    download_part(t, scratch, 0, scratch->start);
    download_part(t, scratch, scratch->start + scratch->bytes, GUARD_BYTES);
    assert_ok(t->device->vtable->wait(t->stream, &culprit));
}

static void check_untouched(const trial *t, int i) {
    const buffer *b = &t->buffers[i];
    const uint8_t *data = b->copy + b->start;
    for (size_t at = 0; at < GUARD_BYTES; at++)
        if (*(data - 1 - at) != GUARD_BYTE || data[b->bytes + at] != GUARD_BYTE)
            fail_trial(t, "wrote %zu bytes outside buffer %d", at + 1, i);
    bool read_only = i < t->c->desc.input_count && !(t->c->in_place && i == 0);
    if (read_only && memcmp(data, t->c->inputs[i], b->bytes) != 0)
        fail_trial(t, "changed input %d", i);
}

static bool is_near(const kernel_case *c, rn_dtype dtype, double got, double wanted) {
    /* The spacing of the numbers at 1, and the least normal number. */
    static const double epsilon[] = {
        [RN_F16] = 0x1p-10, [RN_BF16] = 0x1p-7, [RN_F32] = FLT_EPSILON, [RN_F64] = DBL_EPSILON};
    static const double least[] = {
        [RN_F16] = 0x1p-14, [RN_BF16] = FLT_MIN, [RN_F32] = FLT_MIN, [RN_F64] = DBL_MIN};
    if (got == wanted || (isnan(got) && isnan(wanted)))
        return true;
    if (c->ulps == 0 || !isfinite(wanted))
        return false;
    double size = fabs(wanted) + least[dtype];
    /* Halves compute in f32, and round once. */
    bool half = rn_dtype_in(dtype, RN_HALVES);
    double computing = c->ulps * epsilon[half ? RN_F32 : dtype] * (size + c->magnitude);
    return fabs(got - wanted) <= computing + (half ? epsilon[dtype] * size : 0);
}

static void check_output(const trial *t, int operand, const uint8_t *data) {
    rn_dtype dtype = t->c->operands[operand].dtype;
    if (memcmp(data, t->expected[operand], operand_bytes(t->c, operand)) == 0)
        return;
    for (int64_t i = 0; i < t->c->operands[operand].count; i++) {
        rn_scalar got = rn_scalar_load(dtype, data, i);
        rn_scalar wanted = rn_scalar_load(dtype, t->expected[operand], i);
        bool real = rn_dtype_in(dtype, RN_FLOATS);
        if (real ? is_near(t->c, dtype, got.f, wanted.f) : got.u == wanted.u)
            continue;
        fail_trial(t, "element %lld of operand %d is %.17g, not %.17g", (long long)i, operand,
                   real ? got.f : (double)got.i, real ? wanted.f : (double)wanted.i);
    }
}

static rn_fingerprint check_launch(trial *t) {
    upload(t);
    rn_status status = launch(t);
    if (status != t->expected_status)
        fail_trial(t, "status %d, not %d: %s", status, t->expected_status, rn_error_message());
    download(t);
    for (int i = 0; i <= t->operand_count; i++)
        check_untouched(t, i);
    rn_fingerprint written = {0};
    for (int i = t->c->desc.input_count; !status && i < t->operand_count; i++) {
        const uint8_t *data = buffer_of(t, i)->copy + buffer_of(t, i)->start;
        check_output(t, i, data);
        rn_fingerprint_add(&written, data, operand_bytes(t->c, i));
    }
    return written;
}

static rn_fingerprint check_kernel(trial *t) {
    const kernel_case *c = t->c;
    for (int i = 0; i < t->operand_count; i++) {
        size_t misalignment = (c->seed + (size_t)i) % 3 * rn_dtype_size(c->operands[i].dtype);
        if (c->in_place || c->is_aligned)
            misalignment = 0;
        t->buffers[i] = make_buffer(t->device, misalignment, operand_bytes(c, i));
        t->expected[i] = i < c->desc.input_count ? c->inputs[i] : malloc(operand_bytes(c, i));
        require(t->expected[i]);
    }
    t->buffers[t->operand_count] = make_buffer(t->device, 0, t->kernel->scratch_bytes);
    t->expected_status = (c->reference ? c->reference : rn_reference_run)(&c->desc, t->expected);
    rn_fingerprint written = check_launch(t);
    if (!rn_fingerprint_equal(written, check_launch(t)))
        fail_trial(t, "%s", "a second launch gave other bytes");
    for (int i = c->desc.input_count; i < t->operand_count; i++)
        free(t->expected[i]);
    for (int i = 0; i <= t->operand_count; i++) {
        rn_device_free(t->device, t->buffers[i].memory, t->buffers[i].total);
        free(t->buffers[i].copy);
    }
    return written;
}

rn_status case_prepare(rn_device *device, const kernel_case *c, rn_constant *const *constants,
                       rn_kernel **out) {
    return (c->prepare ? c->prepare : device->vtable->prepare)(device, &c->desc, constants, out);
}

case_result check_case(rn_device *device, const kernel_case *c) {
    const char *reason = NULL;
    case_result result = {.supported = device->vtable->supports(device, &c->desc, &reason)};
    if (!result.supported) {
        require(reason);
        return result;
    }
    rn_constant storage[RN_MAX_MAP_INPUTS], *constants[RN_MAX_MAP_INPUTS] = {0};
    for (int i = 0; i < c->desc.input_count; i++) {
        storage[i] = (rn_constant){.data = c->inputs[i], .bytes = operand_bytes(c, i)};
        if (c->constants >> i & 1)
            constants[i] = &storage[i];
    }
    trial t = {
        .c = c, .device = device, .operand_count = c->desc.input_count + c->desc.output_count};
    assert_ok(case_prepare(device, c, constants, &t.kernel));
    assert_ok(device->vtable->stream_create(device, &t.stream));
    require((t.kernel->absorbed_inputs & ~c->constants) == 0);
    (void)snprintf(result.kernel, sizeof result.kernel, "%s", t.kernel->name);
    result.output = check_kernel(&t);
    device->vtable->stream_destroy(t.stream);
    t.kernel->destroy(t.kernel);
    for (int i = 0; i < c->desc.input_count; i++)
        rn_constant_release(&storage[i]);
    return result;
}

int check_random_cases(rn_device *device, rn_family family, int count, int64_t size) {
    int supported = 0;
    for (int seed = 1; seed <= count; seed++) {
        kernel_case c;
        case_random(&c, family, (uint64_t)seed, size);
        supported += check_case(device, &c).supported;
        case_release(&c);
    }
    return supported;
}
