// What NVRTC declares without any header, written for the host's C++ compiler. It goes in front of
// each program. What is not here does not compile, so a kernel cannot use it unchecked.
typedef decltype(sizeof 0) size_t;
typedef decltype((char *)0 - (char *)0) ptrdiff_t;

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
// __global__, __launch_bounds__, __shared__ and asm pass the preprocessor, for translate.c to find.

#define DBL_VECTORS(name, T)                            \
    struct alignas(2 * sizeof(T)) name##2 {             \
        T x, y;                                         \
    };                                                  \
    struct alignas(4 * sizeof(T)) name##4 {             \
        T x, y, z, w;                                   \
    };                                                  \
    inline name##2 make_##name##2(T x, T y) {           \
        return {x, y};                                  \
    }                                                   \
    inline name##4 make_##name##4(T x, T y, T z, T w) { \
        return {x, y, z, w};                            \
    }
DBL_VECTORS(float, float)
DBL_VECTORS(int, int)
DBL_VECTORS(uint, unsigned)

struct uint3 {
    unsigned x, y, z;
};

// The scheduler changes these between threads, so each thread sees them as constants.
extern "C" const uint3 dbl_indices[4];
static constexpr const uint3 &threadIdx = dbl_indices[0], &blockIdx = dbl_indices[1],
                             &blockDim = dbl_indices[2], &gridDim = dbl_indices[3];
constexpr int warpSize = 32;

namespace dbl {

typedef unsigned long long bits;

extern "C" {
int dbl_barrier(int site, int predicate);
bits dbl_warp_call(unsigned mask, int source, bits value);
bits dbl_atomic_load(const void *address, size_t bytes);
void dbl_atomic_store(void *address, size_t bytes, bits value);
void dbl_fence();
void dbl_trap();
void dbl_ptx(int instruction, bits *operands);
size_t dbl_shared_address(const void *pointer);
extern char dbl_dynamic_shared[];
}

template <class T> struct same { typedef T type; };

template <class To, class From> inline To reinterpret(From from) {
    union {
        bits all;
        From from;
        To to;
    } both = {0};
    both.from = from;
    return both.to;
}

// ---- What translate.c and asm.c write ----

struct dynamic_shared {
    template <class T> operator T *() const {
        return (T *)dbl_dynamic_shared;
    }
};

// Whether a register of that constraint holds a T.
template <char letter, class T>
constexpr bool suits = letter == 'n' || sizeof(T) == (letter == 'h'   ? 2
                                                      : letter == 'r' ? 4
                                                      : letter == 'l' ? 8
                                                                      : 0);
template <char letter> constexpr bool suits<letter, float> = letter == 'f';
template <char letter> constexpr bool suits<letter, double> = letter == 'd';

template <char letter, class T> inline bits in_register(T value) {
    static_assert(suits<letter, T> && !__is_class(T), "an operand does not suit its constraint");
    return reinterpret<bits>(value);
}
template <char letter, class T> inline void from_register(T &value, bits held) {
    static_assert(suits<letter, T> && !__is_class(T), "an operand does not suit its constraint");
    value = reinterpret<T>(held);
}

// ---- Describing a kernel, as dbl_kernel in machine/launch.h ----

struct kernel {
    void (*call)(void **);
    const char *name;
    int max_threads, parameter_count;
    const size_t *parameter_sizes;
};

template <auto function> struct entry;
template <class... Parameters, void (*function)(Parameters...)> struct entry<function> {
    static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};
    entry(const Parameters &...values) {
        function(values...);
    }
    // Braces fix the order of evaluation.
    __attribute__((no_sanitize("thread"))) static void call(void **values) {
        entry{*static_cast<Parameters *>(*values++)...};
    }
    static constexpr kernel describe(const char *name, int max_threads = 1024, int = 0) {
        return {call, name, max_threads, sizeof...(Parameters), sizes};
    }
};

// ---- Warps and atomics ----

inline int lane() {
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize;
}

// A source beyond the caller's group of `width` lanes gives the caller its own value.
template <class T> inline T shuffle(unsigned mask, T value, int source, int width) {
    if (source < 0 || source / width != lane() / width)
        source = lane();
    return reinterpret<T>(dbl_warp_call(mask, source, reinterpret<bits>(value)));
}

template <class T, class Change> inline T update(T *address, Change change) {
    T old = reinterpret<T>(dbl_atomic_load(address, sizeof(T)));
    dbl_atomic_store(address, sizeof(T), reinterpret<bits, T>(change(old)));
    return old;
}

} // namespace dbl

#define __syncthreads() ((void)dbl::dbl_barrier(__COUNTER__, 0))
#define __syncthreads_count(predicate) dbl::dbl_barrier(__COUNTER__, predicate)
#define __syncthreads_or(predicate) (dbl::dbl_barrier(__COUNTER__, predicate) != 0)
#define __syncthreads_and(predicate) (dbl::dbl_barrier(__COUNTER__, !(predicate)) == 0)
inline void __threadfence() {
    dbl::dbl_fence();
}
inline void __trap() {
    dbl::dbl_trap();
}

inline size_t __cvta_generic_to_shared(const void *pointer) {
    return dbl::dbl_shared_address(pointer);
}

inline void __syncwarp(unsigned mask = ~0U) {
    dbl::dbl_warp_call(mask, -2, 0);
}
inline unsigned __ballot_sync(unsigned mask, int predicate) {
    return dbl::dbl_warp_call(mask, -1, predicate != 0);
}

inline int __any_sync(unsigned mask, int predicate) {
    return __ballot_sync(mask, predicate) != 0;
}
inline int __all_sync(unsigned mask, int predicate) {
    return __ballot_sync(mask, !predicate) == 0;
}

#define DBL_SHUFFLE(name, source)                                                     \
    template <class T> inline T name(unsigned mask, T value, int n, int width = 32) { \
        return dbl::shuffle(mask, value, source, width);                              \
    }
DBL_SHUFFLE(__shfl_sync, dbl::lane() / width * width + (n & (width - 1)))
DBL_SHUFFLE(__shfl_up_sync, dbl::lane() - n)
DBL_SHUFFLE(__shfl_down_sync, dbl::lane() + n)
DBL_SHUFFLE(__shfl_xor_sync, dbl::lane() ^ n)

#define DBL_ATOMIC(name, result)                                                      \
    template <class T> inline T name(T *address, typename dbl::same<T>::type value) { \
        return dbl::update(address, [=](T old) { return result; });                   \
    }
DBL_ATOMIC(atomicAdd, old + value)
DBL_ATOMIC(atomicExch, value)
DBL_ATOMIC(atomicMin, value < old ? value : old)
DBL_ATOMIC(atomicMax, value > old ? value : old)
DBL_ATOMIC(atomicOr, old | value)

template <class T>
inline T atomicCAS(T *address, typename dbl::same<T>::type expected,
                   typename dbl::same<T>::type value) {
    return dbl::update(address, [=](T old) { return old == expected ? value : old; });
}

// ---- Numbers: the host's C library stands in for the device's ----

#define DBL_UNARY(name)              \
    extern "C" float name##f(float); \
    extern "C" double name(double);  \
    inline float name(float x) {     \
        return name##f(x);           \
    }
#define DBL_BINARY(name)                    \
    extern "C" float name##f(float, float); \
    extern "C" double name(double, double); \
    inline float name(float x, float y) {   \
        return name##f(x, y);               \
    }

// clang-format off
DBL_UNARY(fabs) DBL_UNARY(floor) DBL_UNARY(ceil) DBL_UNARY(rint) DBL_UNARY(nearbyint)
DBL_UNARY(round) DBL_UNARY(trunc) DBL_UNARY(sqrt) DBL_UNARY(cbrt) DBL_UNARY(exp) DBL_UNARY(exp2)
DBL_UNARY(expm1) DBL_UNARY(log) DBL_UNARY(log2) DBL_UNARY(log10) DBL_UNARY(log1p) DBL_UNARY(sin)
DBL_UNARY(cos) DBL_UNARY(tan) DBL_UNARY(asin) DBL_UNARY(acos) DBL_UNARY(atan) DBL_UNARY(sinh)
DBL_UNARY(cosh) DBL_UNARY(tanh) DBL_UNARY(asinh) DBL_UNARY(acosh) DBL_UNARY(atanh) DBL_UNARY(erf)
DBL_UNARY(erfc) DBL_UNARY(lgamma) DBL_UNARY(tgamma)
DBL_BINARY(pow) DBL_BINARY(atan2) DBL_BINARY(fmod) DBL_BINARY(fmin) DBL_BINARY(fmax)
DBL_BINARY(copysign) DBL_BINARY(hypot) DBL_BINARY(nextafter)
    // clang-format on

    extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);
extern "C" void *memcpy(void *, const void *, size_t);
inline float __fmaf_rn(float x, float y, float z) {
    return fmaf(x, y, z);
}
inline float __fmul_rn(float x, float y) {
    return x * y;
}
inline float __fadd_rn(float x, float y) {
    return x + y;
}
inline float __uint2float_rn(unsigned x) {
    return x;
}
// The device's version is less exact. cuRAND's double uses the same two functions as this one.
inline void __sincosf(float x, float *sine, float *cosine) {
    *sine = sinf(x);
    *cosine = cosf(x);
}
inline float rsqrtf(float x) {
    return 1 / sqrtf(x);
}
inline double rsqrt(double x) {
    return 1 / sqrt(x);
}
template <class T> inline bool isnan(T x) {
    return x != x;
}
template <class T> inline bool isinf(T x) {
    return __builtin_isinf(x);
}
template <class T> inline bool isfinite(T x) {
    return __builtin_isfinite(x);
}
template <class T> inline bool signbit(T x) {
    return __builtin_signbit(x);
}

#define DBL_REINTERPRET(name, To, From) \
    inline To name(From x) {            \
        return dbl::reinterpret<To>(x); \
    }
DBL_REINTERPRET(__float_as_int, int, float)
DBL_REINTERPRET(__float_as_uint, unsigned, float)
DBL_REINTERPRET(__int_as_float, float, int)
DBL_REINTERPRET(__uint_as_float, float, unsigned)
DBL_REINTERPRET(__double_as_longlong, long long, double)
DBL_REINTERPRET(__longlong_as_double, double, long long)

// For integers only: the forms for floats drop a NaN, which no kernel here wants.
template <class A, class B> inline auto min(A a, B b) -> decltype(a % b) {
    return a < b ? a : b;
}
template <class A, class B> inline auto max(A a, B b) -> decltype(a % b) {
    return a > b ? a : b;
}
inline int __ffs(int x) {
    return __builtin_ffs(x);
}
// The compiler's own calls its runtime library, which kernels are not linked with.
inline int __popc(unsigned x) {
    return x ? 1 + __popc(x & (x - 1)) : 0;
}
inline int __clz(int x) {
    return x ? __builtin_clz(x) : 32;
}
inline int __clzll(long long x) {
    return x ? __builtin_clzll(x) : 64;
}
inline unsigned __umulhi(unsigned x, unsigned y) {
    return dbl::bits(x) * y >> 32;
}
template <class T> inline T __ldg(const T *address) {
    return *address;
}
