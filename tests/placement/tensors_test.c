/* Tensors that live on a GPU, on the CUDA doubles; and DLPack. */
#include <string.h>

#include "tests/doubles/use.h"
#include "tests/support/session.h"

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#define HAVE_DLPACK
#endif

static const char source[] =
    "input x: f32[n]; input dims: i32[2]; y = x * 2; grid = reshape(y, dims)";

static rn_tensor *on_device(rn_session *session, const char *device, const char *literal) {
    rn_tensor *host = tensor_from(literal), *tensor;
    assert_ok(rn_tensor_create_on(session, device, RN_U8, 0, NULL, &tensor));
    assert_ok(rn_tensor_copy(tensor, host));
    rn_tensor_free(host);
    return tensor;
}

static void assert_holds(const rn_tensor *tensor, const char *literal) {
    rn_tensor *host = tensor_from("0");
    assert_ok(rn_tensor_copy(host, tensor));
    assert_tensor(host, literal);
    rn_tensor_free(host);
}

static void gpu_feeds_and_fetches_never_cross_the_bus(void **state) {
    (void)state;
    use_doubles("13");
    /* The counts are of plain launches; tests/gpu has those of a replay. */
    rn_session *session = session_for(source, "gpu_replay=false");
    rn_tensor *x = on_device(session, "/GPU:0", "[1.0, 2, 3]");
    rn_fetch y = {"y", on_device(session, "gpu", "0")};
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1));
    doubles_reset_counts();
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1));
    assert_ok(rn_session_run(session, &(rn_feed){"x", y.tensor}, 1, &(rn_fetch){"y", x}, 1));
    doubles_counts counts = doubles_count();
    assert_int_equal(counts.uploads + counts.downloads + counts.allocations, 0);
    assert_int_equal(counts.launches, 2);
    assert_holds(x, "[4, 8, 12]");
    assert_int_equal(doubles_count().allocations, 0); /* nor does a copy take a stream of its own */
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &(rn_fetch){"y", x}, 1));
    assert_int_equal(rn_tensor_gpu(x), 0);
    assert_fails(rn_tensor_save_npy("unused.npy", x), RN_INVALID_ARGUMENT, "rn_tensor_copy");

    rn_session_free(session); /* the tensors outlive it */
    assert_holds(x, "[8, 16, 24]");
    session = session_for(source, "disable=cuda");
    assert_fails(rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1), RN_UNAVAILABLE, "feed 'x'");
    rn_tensor *none;
    assert_fails(rn_tensor_create_on(session, "/GPU:0", RN_F32, 0, NULL, &none), RN_UNAVAILABLE,
                 "no GPU");
    rn_session_free(session);
    rn_tensor_free(x);
    rn_tensor_free(y.tensor);
    assert_int_equal(doubles_count().live_objects, 0);
}

static void tensors_may_be_on_any_gpu(void **state) {
    (void)state;
    use_doubles("13");
    doubles_set("GPUS", "2");
    rn_session *session = session_for(source, "");
    rn_tensor *x = on_device(session, "/GPU:1", "[1.0, 2]"),
              *dims = on_device(session, "/GPU:1", "[2, 1]");
    rn_fetch grid = {"grid", NULL};
    assert_ok(rn_tensor_create_on(session, "/GPU:1", RN_F32, 1, (int64_t[]){700000}, &grid.tensor));
    rn_tensor *host = tensor_from("0");
    assert_ok(rn_tensor_copy(host, grid.tensor));
    for (size_t i = 0; i < 700000; i++)
        require(((float *)rn_tensor_data(host))[i] == 0);
    assert_ok(rn_session_run(session, (rn_feed[]){{"x", x}, {"dims", dims}}, 2, &grid, 1));
    rn_tensor *first = on_device(session, "/GPU:0", "0");
    assert_ok(rn_tensor_copy(first, grid.tensor));
    assert_holds(first, "[[2], [4]]");
    rn_tensor *all[] = {x, dims, grid.tensor, host, first};
    for (size_t i = 0; i < 5; i++)
        rn_tensor_free(all[i]);
    rn_session_free(session);
}

#ifdef HAVE_DLPACK
static void count_deletion(DLManagedTensor *self) {
    ++*(int *)self->manager_ctx;
}

static void dlpack_shares_host_memory(void **state) {
    (void)state;
    int deletions = 0;
    int16_t data[] = {0, 1, 2, 3, 4};
    DLManagedTensor given = {
        {data, {kDLCPU, 0}, 2, {kDLInt, 16, 1}, (int64_t[]){2, 2}, (int64_t[]){1, 2}, 2},
        &deletions,
        count_deletion};
    rn_tensor *tensor;
    assert_fails(rn_tensor_from_dlpack(NULL, &given, &tensor), RN_UNSUPPORTED, "not dense");
    given.dl_tensor.strides = NULL;
    given.dl_tensor.dtype.code = kDLComplex;
    assert_fails(rn_tensor_from_dlpack(NULL, &given, &tensor), RN_UNSUPPORTED, "code 5");
    given.dl_tensor.dtype.code = kDLInt;
    assert_ok(rn_tensor_from_dlpack(NULL, &given, &tensor));
    assert_int_equal(rn_tensor_dtype(tensor), RN_I16);
    assert_tensor(tensor, "[[1, 2], [3, 4]]");

    DLManagedTensor *taken;
    assert_ok(rn_tensor_to_dlpack(tensor, &taken));
    const DLTensor *view = &taken->dl_tensor;
    assert_ptr_equal((char *)view->data + view->byte_offset, data + 1);
    assert_true(view->device.device_type == kDLCPU && view->ndim == 2 && view->shape[1] == 2);
    assert_true(view->strides[0] == 2 && view->dtype.code == kDLInt && view->dtype.bits == 16);
    assert_int_equal(deletions, 0);
    taken->deleter(taken);
    assert_int_equal(deletions, 1);
}

/* As in DLPack 1.0, which is newer than Debian 12's header. */
#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

static void count_versioned_deletion(struct DLManagedTensorVersioned *self) {
    ++*(int *)self->manager_ctx;
}

static void a_read_only_dlpack_tensor_is_never_written(void **state) {
    (void)state;
    static const float data[] = {1, 2};
    int deletions = 0;
    struct DLManagedTensorVersioned *taken,
        given = {.version = {2, 0},
                 .manager_ctx = &deletions,
                 .deleter = count_versioned_deletion,
                 .flags = 1,
                 .dl_tensor = {
                     (void *)data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){2}, NULL, 0}};
    rn_tensor *x, *other = tensor_from("[5.0, 6]");
    assert_fails(rn_tensor_from_dlpack_versioned(NULL, &given, &x), RN_UNSUPPORTED, "DLPack 2.0");
    given.version.major = given.version.minor = 1;
    assert_ok(rn_tensor_from_dlpack_versioned(NULL, &given, &x));
    rn_session *session = session_for(source, "disable=cuda");
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &(rn_fetch){"y", other}, 1));
    assert_tensor(other, "[2, 4]");
    assert_fails(rn_session_run(session, &(rn_feed){"x", other}, 1, &(rn_fetch){"y", x}, 1),
                 RN_INVALID_ARGUMENT, "fetch 'y': the tensor is read-only");
    rn_session_free(session);
    assert_fails(rn_tensor_copy(x, other), RN_INVALID_ARGUMENT, "read-only");
    assert_fails(rn_tensor_to_dlpack(x, &(DLManagedTensor *){NULL}), RN_UNSUPPORTED, "read-only");
    assert_ok(rn_tensor_to_dlpack_versioned(x, &taken));
    assert_true(taken->version.major == 1 && taken->flags == 1 && taken->dl_tensor.data == data);
    taken->deleter(taken);
    assert_int_equal(deletions, 1);

    assert_ok(rn_tensor_to_dlpack_versioned(other, &taken));
    assert_int_equal(taken->flags, 0);
    assert_ok(rn_tensor_from_dlpack(NULL, (void *)taken, &other));
    assert_tensor(other, "[2, 4]");
    rn_tensor_free(other);
}

static void managed_memory_goes_to_the_gpu_that_has_it(void **state) {
    (void)state;
    const char *capabilities[] = {"86,86", "20,86"}, *homes[] = {"/GPU:1", "/GPU:0"};
    for (int i = 0; i < 2; i++) {
        use_doubles("13");
        doubles_set("GPUS", "2");
        doubles_set("CAPABILITY", capabilities[i]);
        rn_session *session = session_for(source, "");
        DLManagedTensor *managed;
        rn_tensor *x;
        assert_ok(rn_tensor_to_dlpack(on_device(session, homes[i], "[1.0, 2]"), &managed));
        managed->dl_tensor.device = (DLDevice){kDLCUDAManaged, 0};
        assert_ok(rn_tensor_from_dlpack(session, managed, &x));
        assert_int_equal(rn_tensor_gpu(x), 1 - i);
        rn_tensor_free(x);
        rn_session_free(session);
    }
}

static void dlpack_shares_gpu_memory_by_cudas_numbering(void **state) {
    (void)state;
    use_doubles("13");
    doubles_set("GPUS", "2");
    doubles_set("CAPABILITY", "20,86"); /* the first is skipped, so /GPU:0 is CUDA's device 1 */
    rn_session *session = session_for(source, "");
    DLManagedTensor *managed;
    rn_tensor *x;
    assert_ok(rn_tensor_to_dlpack(on_device(session, "/GPU:0", "[1.0, 2]"), &managed));
    assert_true(managed->dl_tensor.device.device_type == kDLCUDA &&
                managed->dl_tensor.device.device_id == 1);
    assert_fails(rn_tensor_from_dlpack(NULL, managed, &x), RN_INVALID_ARGUMENT, "needs a session");
    assert_ok(rn_tensor_from_dlpack(session, managed, &x));
    assert_ptr_equal(rn_tensor_data(x), managed->dl_tensor.data);
    rn_fetch y = {"y", NULL};
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1));
    assert_tensor(y.tensor, "[2, 4]");
    rn_tensor_free(y.tensor);
    rn_tensor_free(x);
    rn_session_free(session);
    assert_int_equal(doubles_count().live_bytes, 0);
}
#else
static void dlpack(void **state) {
    (void)state;
    skip_because("dlpack/dlpack.h is not installed (libdlpack-dev)");
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpu_feeds_and_fetches_never_cross_the_bus),
        cmocka_unit_test(tensors_may_be_on_any_gpu),
#ifdef HAVE_DLPACK
        cmocka_unit_test(dlpack_shares_host_memory),
        cmocka_unit_test(a_read_only_dlpack_tensor_is_never_written),
        cmocka_unit_test(managed_memory_goes_to_the_gpu_that_has_it),
        cmocka_unit_test(dlpack_shares_gpu_memory_by_cudas_numbering),
#else
        cmocka_unit_test(dlpack),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
