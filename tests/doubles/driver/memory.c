/* The driver's double: allocations, and what the driver can tell about a pointer. */
#include "tests/doubles/machine/memory.h"

#include "tests/doubles/driver/driver.h"

/* ---- Allocations ---- */

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    *total = dbl_current()->memory;
    *free = *total - dbl_current()->used;
    return CUDA_SUCCESS;
}

static CUresult allocate(dbl_kind kind, size_t bytes, void **out) {
    DBL_REQUIRE(bytes > 0, "an allocation of 0 bytes");
    DRIVER_TRY(dbl_check_unsafe_call());
    const dbl_block *block = dbl_block_create(kind, bytes);
    *out = block ? block->start : NULL;
    return block ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Memory that a capture forbids to free stays allocated. */
static CUresult release(dbl_kind kind, const void *start, int injected) {
    dbl_block *block = dbl_block_near(kind, start);
    if (!block || block->start != start)
        dbl_finding("bad handle", "%p is not the start of a live allocation of this kind", start);
    dbl_use(kind, block);
    DRIVER_TRY(dbl_check_unsafe_call());
    const char *user = dbl_host_user(start, block->size);
    if (user)
        dbl_finding("use after free", "%s has not finished with %p", user, start);
    dbl_block_destroy(block);
    return driver_status(injected);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    void *start = NULL;
    CUresult status = allocate(DBL_MEMORY, bytesize, &start);
    *dptr = (uintptr_t)start;
    return status;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return dptr ? release(DBL_MEMORY, driver_pointer(dptr), injected) : driver_status(injected);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_REQUIRE(Flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED, "unknown flags %#x", Flags);
    return allocate(DBL_PINNED, bytesize, pp);
}

CUresult cuMemFreeHost(void *p) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return release(DBL_PINNED, p, injected);
}

/* ---- Pointers ---- */

/* Under unified addressing, pinned memory has the same address on the device as on the host. */
CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DBL_REQUIRE(Flags == 0, "the flags must be 0");
    if (!dbl_check_host_range(p, 1))
        return CUDA_ERROR_INVALID_VALUE;
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}

/* Returns whether the pointer has that attribute. If it does not, a neutral value is stored. */
static bool get_attribute(void *data, CUpointer_attribute attribute, void *pointer) {
    const dbl_block *pinned = dbl_block_near(DBL_PINNED, pointer);
    const dbl_block *block = pinned ? pinned : dbl_block_near(DBL_MEMORY, pointer);
    bool is_known = block && dbl_within(pointer, 1, block->start, block->size);
    unsigned type = pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = is_known ? type : 0;
        return is_known;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = is_known ? block->object.context->ordinal : CU_DEVICE_INVALID;
        return is_known;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)data = is_known ? (uintptr_t)pointer : 0;
        return is_known;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)data = is_known && pinned ? pointer : NULL;
        return is_known && pinned;
    default:
        dbl_finding("not modelled", "pointer attribute %d", attribute);
    }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    bool has_it = get_attribute(data, attribute, driver_pointer(ptr));
    return has_it ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    for (unsigned i = 0; i < numAttributes; i++)
        get_attribute(data[i], attributes[i], driver_pointer(ptr));
    return CUDA_SUCCESS;
}
