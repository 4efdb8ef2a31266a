/* Vectorised access to memory. A thread moves V neighbouring elements at once, in accesses of up to
 * 16 bytes, which is what it takes to reach a GPU's bandwidth. With V = 1 this is scalar code. */

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

enum { VECTOR_BYTES = RN_CUDA_VECTOR_BYTES };

/* V elements in registers. V is a power of two. */
template <class T, int V> struct Pack { T at[V]; };

/* The same in memory. Its alignment is what lets the compiler use wide instructions. */
template <class T, int V>
struct alignas(V * sizeof(T) < VECTOR_BYTES ? V * sizeof(T) : VECTOR_BYTES) AlignedPack {
    Pack<T, V> pack;
};

/* The address must be a multiple of the pack's size, or of 16 if that is less. */
template <int V, class T> DEVICE Pack<T, V> load_pack(const T *from) {
    const AlignedPack<T, V> loaded = *(const AlignedPack<T, V> *)from;
    return loaded.pack;
}
template <int V, class T> DEVICE void store_pack(T *to, const Pack<T, V> &pack) {
    *(AlignedPack<T, V> *)to = AlignedPack<T, V>{pack};
}

template <int V, class T> DEVICE Pack<T, V> load_strided(const T *from, Index step) {
    Pack<T, V> pack;
    UNROLLED(k, V)
        pack.at[k] = from[k * step];
    return pack;
}

template <int V, class T> DEVICE Pack<T, V> splat(T value) {
    Pack<T, V> pack;
    UNROLLED(k, V)
        pack.at[k] = value;
    return pack;
}

template <class To, class From, int V> DEVICE Pack<To, V> cast_pack(const Pack<From, V> &from) {
    Pack<To, V> to;
    UNROLLED(k, V)
        to.at[k] = cast<To>(from.at[k]);
    return to;
}

template <class T, int V> DEVICE auto widen_pack(const Pack<T, V> &narrow) {
    Pack<decltype(widen(narrow.at[0])), V> wide;
    UNROLLED(k, V)
        wide.at[k] = widen(narrow.at[k]);
    return wide;
}

DEVICE bool is_vector_aligned(const void *address) {
    return (u64)address % VECTOR_BYTES == 0;
}

/* ---- Prologues and epilogues, whose structs codegen/program.c prints ----
 *
 * `point` is the flat position of the first of V elements, and a multiple of V. `column` is the
 * remainder of that by the `columns` that the program was printed for. */

/* Computes V elements of a kernel's input, which are the `core` of what this returns. */
template <int V, class Prologue>
DEVICE typename Prologue::template Values<V>
read_input(const Prologue &prologue, const rn_buffers &b, Index point, Index column) {
    typename Prologue::template Values<V> values;
    prologue.load(b, point, column, values);
    prologue.compute(b, values);
    return values;
}

/* Rounds V of a kernel's results to their dtype, applies the epilogue, and stores them. */
template <class Epilogue, class X, int V>
DEVICE void write_results(const Epilogue &epilogue, const rn_buffers &b, Index point, Index column,
                          const Pack<X, V> &results) {
    typename Epilogue::template Values<V> values;
    epilogue.load(b, point, column, values);
    values.core = cast_pack<typename Epilogue::Core>(results);
    epilogue.compute(b, values);
    epilogue.store(b, point, values);
}
