/* Turns a number into an unsigned Key whose order is that of top-k: the larger number has the
 * smaller key, NaN has the smallest, and the two zeros have the same. A narrow type fills the top
 * bits. */
enum { KEY_BITS = 8 * sizeof(Key) };
#define TOP_BIT ((Key)1 << (KEY_BITS - 1))

template <class X> DEVICE Key rank_key(X x) {
    const Key bits = (Key)x << (KEY_BITS - 8 * sizeof(X));
    return ~(is_negative((X)-1) ? bits ^ TOP_BIT : bits);
}

/* Below the sign, a float's bits grow with its magnitude. */
template <class X> DEVICE Key float_key(X x, Key bits) {
    if (x != x)
        return 0;
    return x < 0 ? bits : ~(bits | TOP_BIT);
}
DEVICE Key rank_key(f32 x) {
    return float_key(x, (Key)__float_as_uint(x));
}
DEVICE Key rank_key(f64 x) {
    return float_key(x, (Key)__double_as_longlong(x));
}
