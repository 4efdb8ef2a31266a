/* Finding a thread's elements. `Index` is 32 bits wide wherever the tensors are small enough. */
enum { THREADS = RN_CUDA_THREADS };

/* Grids are capped, so every kernel loops over its points or its tiles. */
#define EACH_POINT(point, count)                                                            \
    for (Index point = (Index)(blockIdx.x * THREADS + threadIdx.x); point < (Index)(count); \
         point += (Index)(gridDim.x * THREADS))
#define EACH_TILE(tile, count) \
    for (Index tile = (Index)blockIdx.x; tile < (Index)(count); tile += (Index)gridDim.x)

DEVICE i64 quotient(i64 n, const rn_divider &d) {
    return n / d.by;
}
DEVICE i32 quotient(i32 n, const rn_divider &d) {
    return (i32)(((u32)((u64)(u32)n * d.multiplier >> 32) + (u32)n) >> d.shift);
}

/* Takes the innermost coordinate off a position, and returns it. */
DEVICE Index peel(Index &position, const rn_divider &size) {
    Index rest = quotient(position, size), coordinate = position - rest * (Index)size.by;
    position = rest;
    return coordinate;
}

/* Where each of N views has a point. Unrolling keeps the arguments out of local memory. */
template <int N>
DEVICE void locate(const rn_walk &walk, const rn_strides *views, Index point, Index (&at)[N]) {
#pragma unroll
    for (int view = 0; view < N; view++)
        at[view] = (Index)views[view].offset;
#pragma unroll
    for (int axis = 0; axis < RN_CUDA_RANK; axis++) {
        bool outermost = axis + 1 >= walk.rank;
        Index coordinate = outermost ? point : peel(point, walk.dims[axis]);
#pragma unroll
        for (int view = 0; view < N; view++)
            at[view] += coordinate * (Index)views[view].steps[axis];
        if (outermost)
            break;
    }
}

/* An element and its position. The two are equally wide, so no unwritten padding gets copied. */
template <class V, int BYTES = sizeof(V)> struct Placed {
    decltype(+V()) value;
    Index position;
};
template <class V> struct Placed<V, 8> {
    V value;
    i64 position;
};

template <class T> DEVICE T smaller(T a, T b) {
    return a < b ? a : b;
}

DEVICE void report(const rn_buffers &b, u32 fault, i64 index = 0, i64 length = 0) {
    if (atomicCAS(&b.record->fault, 0u, fault) != 0)
        return;
    b.record->culprit = b.culprit;
    b.record->index = index;
    b.record->length = length;
}
