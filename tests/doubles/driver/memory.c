/* The driver's double: allocations, and copies that happen as late as they may. */
#include "tests/doubles/machine/memory.h"

#include <string.h>

#include "tests/doubles/driver/driver.h"

/* These are there if the program under test has the address sanitizer, whether or not we do. */
void asan_poison(const void *, size_t) __asm__("__asan_poison_memory_region") __attribute__((weak));
void asan_unpoison(const void *, size_t) __asm__("__asan_unpoison_memory_region")
    __attribute__((weak));

/* ---- Allocations ---- */

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    *total = dbl_current()->memory;
    *free = *total - dbl_current()->used;
    return CUDA_SUCCESS;
}

static void *allocate(dbl_kind kind, size_t bytes) {
    DBL_REQUIRE(bytes > 0, "an allocation of 0 bytes");
    const dbl_block *block = dbl_block_create(kind, bytes);
    return block ? block->start : NULL;
}

static void release(dbl_kind kind, const void *start) {
    dbl_block *block = dbl_block_near(kind, start);
    if (!block || block->start != start)
        dbl_finding("bad handle", "%p is not the start of a live allocation of this kind", start);
    dbl_use(kind, block);
    const char *user = dbl_host_user(start, block->size);
    if (user)
        dbl_finding("use after free", "%s has not finished with %p", user, start);
    dbl_block_destroy(block);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    *dptr = (uintptr_t)allocate(DBL_MEMORY, bytesize);
    return *dptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    release(DBL_MEMORY, driver_pointer(dptr));
    return driver_status(injected);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_REQUIRE(Flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED, "unknown flags %#x", Flags);
    *pp = allocate(DBL_PINNED, bytesize);
    return *pp ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *p) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    release(DBL_PINNED, p);
    return driver_status(injected);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DBL_REQUIRE(Flags == 0 && dbl_check_host_range(p, 1), "%p is not pinned, or has flags", p);
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}

/* ---- Queued work ---- */

typedef struct transfer {
    char *to;
    const char *from;
    size_t bytes;
    const dbl_context *to_context, *from_context; /* NULL for the host */
    bool is_guarded; /* `hash` is that of the source when the upload was queued */
    uint64_t hash;
} transfer;

static dbl_block *open_range(const dbl_context *context, const void *address, size_t bytes,
                             const char *what) {
    dbl_block *block = dbl_device_block(context, address, bytes, what);
    dbl_block_open(block);
    return block;
}

static void run_transfer(void *arguments) {
    const transfer *copy = arguments;
    size_t bytes = copy->bytes;
    if (copy->from_context)
        dbl_check_written(open_range(copy->from_context, copy->from, bytes, "the source"),
                          copy->from, bytes, "the copy");
    if (copy->to_context)
        dbl_set_written(open_range(copy->to_context, copy->to, bytes, "the target"), copy->to,
                        bytes, true);
    memcpy(copy->to, copy->from, bytes);
}

static void run_upload(void *arguments) {
    const transfer *copy = arguments;
    if (copy->is_guarded && dbl_hash(copy->from, copy->bytes) != copy->hash)
        dbl_finding("write before a wait", "the pinned source changed before it was uploaded");
    run_transfer(arguments);
}

/* As far as pages and the address sanitizer allow, touching the range is made to fault. */
static void hide(void *host, size_t bytes, bool hidden) {
    dbl_hide_pinned(host, bytes, hidden);
    if (asan_poison)
        (hidden ? asan_poison : asan_unpoison)(host, bytes);
}

static void run_download(void *arguments) {
    const transfer *copy = arguments;
    hide(copy->to, copy->bytes, false);
    run_transfer(arguments);
    if (dbl_is_wrong("cuda"))
        copy->to[copy->bytes - 1] ^= 0x40;
}

/* Checks the device sides now, and queues the copy with `room` bytes after it. */
static transfer *queue(CUstream stream, void (*run)(void *), transfer copy, size_t room) {
    DBL_REQUIRE(copy.bytes > 0, "a copy of 0 bytes");
    if (copy.from_context)
        dbl_device_block(copy.from_context, copy.from, copy.bytes, "the source");
    if (copy.to_context)
        dbl_device_block(copy.to_context, copy.to, copy.bytes, "the target");
    dbl_work *work = dbl_enqueue(dbl_stream_for(stream), run, NULL, sizeof copy + room);
    if (!copy.to_context || !copy.from_context) {
        work->host = copy.to_context ? copy.from : copy.to;
        work->host_bytes = room ? 0 : copy.bytes;
    }
    return memcpy(work->arguments, &copy, sizeof copy);
}

/* Pageable memory is staged at once, but pinned memory is read when the copy's turn comes. */
static void upload(CUdeviceptr to, const void *host, size_t bytes, CUstream stream, bool at_once) {
    bool is_staged = !dbl_check_host_range(host, bytes) || at_once;
    bool is_idle = !dbl_host_user(host, bytes);
    transfer copy = {
        .to = driver_pointer(to), .from = host, .bytes = bytes, .to_context = dbl_current()};
    transfer *queued = queue(stream, run_upload, copy, is_staged ? bytes : 0);
    if (is_staged)
        queued->from = memcpy(queued + 1, host, bytes);
    queued->is_guarded = !is_staged && is_idle;
    if (queued->is_guarded)
        queued->hash = dbl_hash(host, bytes);
    dbl_counts.uploads++;
}

/* Until it has run, the target holds NaNs and minus ones, unless earlier work still needs it. */
static void download(void *host, CUdeviceptr from, size_t bytes, CUstream stream) {
    dbl_check_host_range(host, bytes);
    bool is_idle = !dbl_host_user(host, bytes);
    transfer copy = {
        .to = host, .from = driver_pointer(from), .bytes = bytes, .from_context = dbl_current()};
    queue(stream, run_download, copy, 0);
    if (is_idle)
        hide(memset(host, 0xff, bytes), bytes, true);
    dbl_counts.downloads++;
}

static void copy_between(CUdeviceptr to, const dbl_context *to_context, CUdeviceptr from,
                         const dbl_context *from_context, size_t bytes, CUstream stream) {
    transfer copy = {.to = driver_pointer(to),
                     .from = driver_pointer(from),
                     .bytes = bytes,
                     .to_context = to_context,
                     .from_context = from_context};
    if (dbl_overlap(copy.to, bytes, copy.from, bytes))
        dbl_finding("overlap", "the source and the target share memory");
    queue(stream, run_transfer, copy, 0);
    dbl_counts.copies++;
}

/* ---- Copies and fills ---- */

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    upload(dstDevice, srcHost, ByteCount, hStream, false);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    download(dstHost, srcDevice, ByteCount, hStream);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    copy_between(dstDevice, dbl_current(), srcDevice, dbl_current(), ByteCount, hStream);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DBL_REQUIRE(dstContext && srcContext, "a context is NULL");
    copy_between(dstDevice, (dbl_context *)dstContext, srcDevice, (dbl_context *)srcContext,
                 ByteCount, hStream);
    return CUDA_SUCCESS;
}

static void wait_for_default_stream(void) {
    dbl_counts.waits++;
    dbl_run_to(dbl_mark_end(dbl_stream_for(NULL)));
}

/* It returns once the data is staged, which for a non-blocking stream is not soon enough. */
CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    wait_for_default_stream();
    upload(dstDevice, srcHost, ByteCount, NULL, true);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    download(dstHost, srcDevice, ByteCount, NULL);
    wait_for_default_stream();
    return CUDA_SUCCESS;
}

typedef struct fill {
    void *to;
    size_t bytes;
    unsigned char value;
} fill;

static void run_fill(void *arguments) {
    const fill *work = arguments;
    dbl_block *block = open_range(dbl_running_context(), work->to, work->bytes, "the target");
    memset(work->to, work->value, work->bytes);
    dbl_set_written(block, work->to, work->bytes, true);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    fill work = {driver_pointer(dstDevice), N, uc};
    dbl_device_block(dbl_current(), work.to, N, "the target");
    dbl_enqueue(dbl_stream_for(hStream), run_fill, &work, sizeof work);
    dbl_counts.fills++;
    return CUDA_SUCCESS;
}
