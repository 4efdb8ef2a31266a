/* The driver's double: copies and memsets, which happen as late as they may. */
#include <string.h>

#include "tests/doubles/driver/driver.h"
#include "tests/doubles/machine/pinned.h"

/* These weak symbols exist if the program under test has the address sanitizer. */
void asan_poison(const void *, size_t) __asm__("__asan_poison_memory_region") __attribute__((weak));
void asan_unpoison(const void *, size_t) __asm__("__asan_unpoison_memory_region")
    __attribute__((weak));

/* ---- Running a copy ---- */

typedef struct transfer {
    char *to;
    const char *from;
    size_t bytes;
    const dbl_context *to_context, *from_context; /* NULL for the host */
    bool is_staged;  /* the source was copied at the call, and its bytes follow this struct */
    bool is_guarded; /* `hash` is that of the source when the upload entered its stream */
    uint64_t hash;
} transfer;

/* Checks one side of a copy, and makes it accessible. */
static void access_side(const dbl_context *context, const char *address, size_t bytes,
                        bool is_write) {
    if (!context && !dbl_check_host_range(address, bytes))
        return;
    const char *what = is_write ? "the target" : "the source";
    dbl_block *block = context ? dbl_device_block(context, address, bytes, what)
                               : dbl_block_near(DBL_PINNED, address);
    dbl_block_open(block);
    if (!context)
        dbl_pinned_access(block, address, bytes, is_write);
    else if (is_write)
        dbl_set_written(block, address, bytes, true);
    else
        dbl_check_written(block, address, bytes, "the copy");
}

static void run_transfer(void *arguments) {
    const transfer *copy = arguments;
    const char *from = copy->is_staged ? (const char *)(copy + 1) : copy->from;
    access_side(copy->from_context, from, copy->bytes, false);
    access_side(copy->to_context, copy->to, copy->bytes, true);
    memcpy(copy->to, from, copy->bytes);
}

/* ---- Catching a host that does not wait ---- */

static void prepare_upload(dbl_work *work) {
    transfer *copy = (transfer *)work->arguments;
    dbl_check_host_range(copy->from, copy->bytes);
    copy->is_guarded = !dbl_host_user(copy->from, copy->bytes);
    if (copy->is_guarded)
        copy->hash = dbl_hash(copy->from, copy->bytes);
}

static void run_upload(void *arguments) {
    const transfer *copy = arguments;
    if (copy->is_guarded && dbl_hash(copy->from, copy->bytes) != copy->hash)
        dbl_finding("write before a wait", "the source changed before it was uploaded");
    run_transfer(arguments);
}

/* As far as pages and the address sanitizer allow, touching the range is made to fault. */
static void hide(void *host, size_t bytes, bool hidden) {
    dbl_pinned_hide(host, bytes, hidden);
    if (asan_poison)
        (hidden ? asan_poison : asan_unpoison)(host, bytes);
}

/* Until a download has run, its target is hidden and filled with ones, which read as NaN or -1.
 * That is left out if earlier work still needs the target. */
static void prepare_download(dbl_work *work) {
    const transfer *copy = (const transfer *)work->arguments;
    dbl_check_host_range(copy->to, copy->bytes);
    if (!dbl_host_user(copy->to, copy->bytes))
        hide(memset(copy->to, 0xff, copy->bytes), copy->bytes, true);
}

static void run_download(void *arguments) {
    const transfer *copy = arguments;
    hide(copy->to, copy->bytes, false);
    run_transfer(arguments);
    if (dbl_is_wrong("cuda"))
        copy->to[copy->bytes - 1] ^= 0x40;
}

/* ---- Submitting a copy ---- */

/* Checks the device's sides at the call, and makes the work. */
static dbl_work *create_copy(void (*run)(void *), transfer copy) {
    if (copy.from_context)
        dbl_device_block(copy.from_context, copy.from, copy.bytes, "the source");
    if (copy.to_context)
        dbl_device_block(copy.to_context, copy.to, copy.bytes, "the target");
    size_t staged = copy.is_staged ? copy.bytes : 0;
    dbl_work *work = dbl_work_create(DBL_MEMCPY, run, NULL, sizeof copy + staged);
    transfer *own = memcpy(work->arguments, &copy, sizeof copy);
    if (staged)
        memcpy(own + 1, copy.from, staged);
    return work;
}

/* Pageable memory is staged at the call. Pinned memory is read only when the copy runs, and so is
 * any memory in a graph. */
static CUresult upload(CUdeviceptr to, const void *host, size_t bytes, dbl_stream *stream,
                       bool stages_pinned) {
    if (bytes == 0)
        return CUDA_SUCCESS;
    bool can_stage = !dbl_check_host_range(host, bytes) || stages_pinned;
    transfer copy = {.to = driver_pointer(to),
                     .from = host,
                     .bytes = bytes,
                     .to_context = dbl_current(),
                     .is_staged = can_stage && dbl_capture_state_of(stream) == DBL_NOT_CAPTURING};
    dbl_work *work = create_copy(run_upload, copy);
    if (!copy.is_staged) {
        work->host = (dbl_range){.start = (char *)host, .size = bytes};
        work->prepare = prepare_upload;
    }
    DRIVER_TRY(dbl_submit(stream, work));
    dbl_counts.uploads++;
    return CUDA_SUCCESS;
}

/* Outside a capture, a download to pageable memory is complete when the call returns. */
static CUresult download(void *host, CUdeviceptr from, size_t bytes, dbl_stream *stream) {
    if (bytes == 0)
        return CUDA_SUCCESS;
    bool is_pinned = dbl_check_host_range(host, bytes);
    transfer copy = {
        .to = host, .from = driver_pointer(from), .bytes = bytes, .from_context = dbl_current()};
    dbl_work *work = create_copy(run_download, copy);
    work->host = (dbl_range){.start = host, .size = bytes};
    work->prepare = prepare_download;
    DRIVER_TRY(dbl_submit(stream, work));
    dbl_counts.downloads++;
    if (!is_pinned && dbl_capture_state_of(stream) == DBL_NOT_CAPTURING)
        dbl_run_to(dbl_mark_end(stream));
    return CUDA_SUCCESS;
}

static CUresult copy_between(CUdeviceptr to, const dbl_context *to_context, CUdeviceptr from,
                             const dbl_context *from_context, size_t bytes, dbl_stream *stream) {
    if (bytes == 0)
        return CUDA_SUCCESS;
    transfer copy = {.to = driver_pointer(to),
                     .from = driver_pointer(from),
                     .bytes = bytes,
                     .to_context = to_context,
                     .from_context = from_context};
    if (dbl_overlap(copy.to, bytes, copy.from, bytes))
        dbl_finding("overlap", "the source and the target share memory");
    DRIVER_TRY(dbl_submit(stream, create_copy(run_transfer, copy)));
    dbl_counts.copies++;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    return upload(dstDevice, srcHost, ByteCount, dbl_stream_for(hStream), false);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    return download(dstHost, srcDevice, ByteCount, dbl_stream_for(hStream));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    return copy_between(dstDevice, dbl_current(), srcDevice, dbl_current(), ByteCount,
                        dbl_stream_for(hStream));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DBL_REQUIRE(dstContext && srcContext, "a context is NULL");
    return copy_between(dstDevice, (dbl_context *)dstContext, srcDevice, (dbl_context *)srcContext,
                        ByteCount, dbl_stream_for(hStream));
}

static CUresult wait_for_legacy_stream(void) {
    DRIVER_TRY(dbl_check_direct_call(dbl_stream_for(NULL)));
    dbl_counts.waits++;
    dbl_run_to(dbl_mark_end(dbl_stream_for(NULL)));
    return CUDA_SUCCESS;
}

/* It returns once the data is staged, so a non-blocking stream may still see the old bytes. */
CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DRIVER_TRY(wait_for_legacy_stream());
    return upload(dstDevice, srcHost, ByteCount, dbl_stream_for(NULL), true);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DRIVER_TRY(download(dstHost, srcDevice, ByteCount, dbl_stream_for(NULL)));
    return wait_for_legacy_stream();
}

/* ---- Memsets ---- */

typedef struct fill {
    void *to;
    size_t bytes;
    unsigned char value;
} fill;

static void run_fill(void *arguments) {
    const fill *work = arguments;
    access_side(dbl_running_context(), work->to, work->bytes, true);
    memset(work->to, work->value, work->bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    fill work = {.to = driver_pointer(dstDevice), .bytes = N, .value = uc};
    dbl_device_block(dbl_current(), work.to, N, "the target");
    dbl_stream *stream = dbl_stream_for(hStream);
    DRIVER_TRY(dbl_submit(stream, dbl_work_create(DBL_MEMSET, run_fill, &work, sizeof work)));
    dbl_counts.fills++;
    return CUDA_SUCCESS;
}
