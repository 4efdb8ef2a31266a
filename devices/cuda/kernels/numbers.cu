/* The dtypes on the GPU, and the casts between them. NVRTC has no headers, so none is used.
 *
 * FAST is set for a kernel whose route has passed a known-answer check. That one converts halves by
 * the card's instructions, as far as it has them, and any other by integer arithmetic. */
#define DEVICE __device__ __forceinline__

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

/* These three are only stored. `widen` gives what they are computed as. */
struct f16 {
    u16 bits;
};
struct bf16 {
    u16 bits;
};
struct boolean {
    u8 byte;
};

template <class T> DEVICE T widen(T x) {
    return x;
}
DEVICE bool widen(boolean x) {
    return x.byte != 0;
}
DEVICE f32 widen(bf16 x) {
    return __uint_as_float((u32)x.bits << 16);
}
DEVICE f32 widen(f16 x) {
#if FAST
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
#else
    u32 sign = (u32)(x.bits & 0x8000u) << 16, rest = x.bits & 0x7fffu;
    if (rest < 0x400)
        return __uint_as_float(sign | __float_as_uint((f32)rest / 16777216.0f));
    return __uint_as_float(sign | ((rest << 13) + ((rest >= 0x7c00 ? 224u : 112u) << 23)));
#endif
}

template <class T> struct Limits {
    static DEVICE T highest() {
        return (T)(~0ull >> (64 - 8 * sizeof(T) + ((T)-1 < (T)1)));
    }
    static DEVICE T lowest() {
        return (T)~highest();
    }
};
template <> struct Limits<bool> {
    static DEVICE bool highest() {
        return true;
    }
    static DEVICE bool lowest() {
        return false;
    }
};
template <> struct Limits<f32> {
    static DEVICE f32 highest() {
        return __uint_as_float(0x7f800000u);
    }
    static DEVICE f32 lowest() {
        return -highest();
    }
};
template <> struct Limits<f64> {
    static DEVICE f64 highest() {
        return __longlong_as_double(0x7ff0000000000000ll);
    }
    static DEVICE f64 lowest() {
        return -highest();
    }
};

/* An f32 whose last bit is set if anything was dropped. Rounding that to 16 bits gives the same as
 * rounding the exact value once. */
DEVICE f32 round_to_odd(f32 x) {
    return x;
}
DEVICE f32 round_to_odd(f64 x) {
    f32 nearest = (f32)x;
    if (x != x || (f64)nearest == x)
        return nearest;
    return __uint_as_float((__float_as_uint(nearest) - (fabs((f64)nearest) > fabs(x))) | 1);
}
DEVICE f32 round_to_odd(u64 x) {
    const int excess = 40 - __clzll((i64)x); /* beyond the 24 bits of an f32 */
    const u64 unit = excess > 0 ? 1ull << excess : 1, dropped = x & (unit - 1);
    return (f32)(dropped ? (x - dropped) | unit : x);
}
DEVICE f32 round_to_odd(i64 x) {
    return x < 0 ? -round_to_odd(0 - (u64)x) : round_to_odd((u64)x);
}
template <class T> DEVICE f32 round_to_odd(T x) {
    return sizeof(T) < sizeof(f32) ? (f32)x : round_to_odd((i64)x);
}

DEVICE u32 shift_to_nearest_even(u32 bits, u32 shift) {
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

/* To an integer: integers wrap, floats saturate, and NaN gives 0. */
template <class To> struct Cast {
    template <class From> static DEVICE To saturate(From x) {
        if (x != x)
            return 0;
        if (x <= (From)Limits<To>::lowest())
            return Limits<To>::lowest();
        return x >= (From)Limits<To>::highest() ? Limits<To>::highest() : (To)x;
    }
    template <class From> static DEVICE To from(From x) {
        return (To)x;
    }
    static DEVICE To from(f32 x) {
        return saturate(x);
    }
    static DEVICE To from(f64 x) {
        return saturate(x);
    }
};
template <> struct Cast<f32> {
    template <class From> static DEVICE f32 from(From x) {
        return (f32)x;
    }
};
template <> struct Cast<f64> {
    template <class From> static DEVICE f64 from(From x) {
        return (f64)x;
    }
};
template <> struct Cast<boolean> {
    template <class From> static DEVICE boolean from(From x) {
        return {(u8)(x != (From)0)};
    }
};
template <> struct Cast<bf16> {
    template <class From> static DEVICE bf16 from(From x) {
#if FAST && __CUDA_ARCH__ >= 800
        bf16 narrow;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(round_to_odd(x)));
        return narrow;
#else
        u32 bits = __float_as_uint(round_to_odd(x));
        if ((bits & 0x7fffffffu) > 0x7f800000u)
            return {(u16)(bits >> 16 | 0x40)};
        return {(u16)shift_to_nearest_even(bits, 16)};
#endif
    }
};
template <> struct Cast<f16> {
    template <class From> static DEVICE f16 from(From x) {
#if FAST
        f16 narrow;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(round_to_odd(x)));
        return narrow;
#else
        u32 bits = __float_as_uint(round_to_odd(x)), rest = bits & 0x7fffffffu;
        u32 exponent = rest >> 23, magnitude = 0;
        if (rest > 0x7f800000u)
            magnitude = 0x7e00;
        else if (exponent >= 143)
            magnitude = 0x7c00;
        else if (exponent > 112)
            magnitude = shift_to_nearest_even(rest - (112u << 23), 13);
        else if (exponent >= 102) /* a subnormal */
            magnitude = shift_to_nearest_even((rest & 0x7fffffu) | 0x800000u, 126 - exponent);
        return {(u16)((bits >> 16 & 0x8000u) | magnitude)};
#endif
    }
};

template <class To, class From> DEVICE To cast(From x) {
    return Cast<To>::from(widen(x));
}

template <class T> DEVICE T from_bits(u64 bits) {
    union {
        u64 bits;
        T value;
    } both = {bits};
    return both.value;
}
