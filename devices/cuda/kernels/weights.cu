/* A run of V neighbouring weights of one output, as a thread holds it. With BITS they are codes of
 * so many bits, packed into the unsigned type Stored, and the run lies within one block. Otherwise
 * they are floats of that type. Buffers 1 to 3: weights, scales, zero points. A run starts at
 * `first + ahead`. Kept apart, a constant `ahead` goes into the instruction and takes no registers.
 */
#if BITS
struct Run {
    enum { EACH = 8 * sizeof(Stored) / BITS };
    Pack<Stored, V / EACH> held;
    f32 scale, zero;

    DEVICE void load(const rn_buffers &b, const rn_weights_params &p, Index output, Index first,
                     int ahead = 0) {
        const Stored *own = (const Stored *)b.at[1] + output * p.leading;
        held = load_pack<V / EACH>(own + first / EACH + ahead / EACH);
        Index block = first + ahead;
        pop_coordinate(block, p.block_size);
        block += output * (Index)p.blocks;
        scale = ((const f32 *)b.at[2])[block];
        zero = HAS_ZERO_POINTS ? ((const f32 *)b.at[3])[block] : 0;
    }

    /* A code that is placed in the mantissa of 2^23 needs no conversion, which is slow. */
    DEVICE f32 unscaled(int i) const {
        const u32 code = held.at[i / EACH] >> i % EACH * BITS & ((1 << BITS) - 1);
        const f32 centre = HAS_ZERO_POINTS ? 0 : 1 << (BITS - 1);
        return __uint_as_float(0x4b000000 | code) - (8388608.0f + centre) - zero;
    }

    DEVICE f32 at(int i) const {
        return unscaled(i) * scale;
    }

    DEVICE f32 add_products(const Pack<T, V> &x, f32 sum) const {
        f32 part = 0;
        UNROLLED(i, V)
            part = multiply_add(widen(x.at[i]), unscaled(i), part);
        return multiply_add(part, scale, sum);
    }
};
#else
struct Run {
    Pack<Stored, V> held;

    DEVICE void load(const rn_buffers &b, const rn_weights_params &p, Index output, Index first,
                     int ahead = 0) {
        const Stored *own = (const Stored *)b.at[1] + (p.offset + output * p.leading);
        held = load_pack<V>(own + first + ahead);
    }

    DEVICE Wide at(int i) const {
        return widen(held.at[i]);
    }

    DEVICE Wide add_products(const Pack<T, V> &x, Wide sum) const {
        UNROLLED(i, V)
            sum = multiply_add(widen(x.at[i]), at(i), sum);
        return sum;
    }
};
#endif
