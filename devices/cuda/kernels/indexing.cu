/* Index arithmetic: which elements are a thread's. `Index` is 32 bits wide wherever the tensors are
 * small enough. */
enum { THREADS = RN_CUDA_THREADS };

/* From capability 9.0 a kernel may start while the one before it still runs (programmatic dependent
 * launch). Every thread must call this before it touches any memory but constant weights. No
 * pointer may be __restrict__, as that would let the compiler move a load above it. */
DEVICE void after_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

DEVICE Index thread_number() {
    return (Index)blockIdx.x * (Index)blockDim.x + (Index)threadIdx.x;
}

/* Grid-stride loops, for a grid that may be smaller than its work. */
#define EACH_POINT(point, count)                                \
    for (Index point = thread_number(); point < (Index)(count); \
         point += (Index)gridDim.x * (Index)blockDim.x)
#define EACH_TILE(tile, count) \
    for (Index tile = (Index)blockIdx.x; tile < (Index)(count); tile += (Index)gridDim.x)

DEVICE i64 quotient(i64 n, const rn_divider &d) {
    return n / d.by;
}
DEVICE i32 quotient(i32 n, const rn_divider &d) {
    return (i32)(((u32)((u64)(u32)n * d.multiplier >> 32) + (u32)n) >> d.shift);
}

/* Returns the innermost coordinate of a flat position, and leaves the outer ones in `position`. */
DEVICE Index pop_coordinate(Index &position, const rn_divider &size) {
    Index rest = quotient(position, size), coordinate = position - rest * (Index)size.by;
    position = rest;
    return coordinate;
}

/* Finds a point's offset in each of N views, with a division for each axis but the outermost. The
 * walk has at most RANK axes. Unrolling keeps the arguments out of local memory. */
template <int RANK = RN_CUDA_RANK, int N>
DEVICE void locate(const rn_walk &walk, const rn_strides *views, Index point, Index (&at)[N]) {
#pragma unroll
    for (int view = 0; view < N; view++)
        at[view] = (Index)views[view].offset;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
        bool outermost = axis + 1 == RANK || axis + 1 >= walk.rank;
        Index coordinate = outermost ? point : pop_coordinate(point, walk.dims[axis]);
#pragma unroll
        for (int view = 0; view < N; view++)
            at[view] += coordinate * (Index)views[view].steps[axis];
        if (outermost)
            break;
    }
}

/* An element and its position. The two are equally wide, so no unwritten padding gets copied. */
template <class V, int BYTES = sizeof(V)> struct Indexed {
    decltype(+V()) value;
    Index position;
};
template <class V> struct Indexed<V, 8> {
    V value;
    i64 position;
};

template <class T> DEVICE T smaller(T a, T b) {
    return a < b ? a : b;
}

/* Records a fault, unless an earlier one has claimed the stream's record. */
DEVICE void report(const rn_buffers &b, u32 fault, i64 index = 0, i64 length = 0) {
    if (atomicCAS(&b.record->fault, 0u, fault) != 0)
        return;
    b.record->culprit = b.culprit;
    b.record->index = index;
    b.record->length = length;
    if (b.pinned_record)
        *b.pinned_record = {b.culprit, index, length, fault, 0};
}
