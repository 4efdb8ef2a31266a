/* Long Fourier transforms, factored and by a chirp, against the sum that defines them. */
#include "base/text.h"
#include "tests/support/session.h"

/* `actual` is compared with the defining sum, for a few frequencies k, in f64. */
static void check_length(int length, const char *actual, const char *wanted) {
    rn_text source = {0};
    rn_text_printf(
        &source,
        "input one: f64[]\n"
        "n = %d\n"
        "z = random_normal([2, n, 2], dtype=f64, seed=1) * one\n"
        "a, b = unstack(z, axis=2)\n"
        "k = [0, 1, 2, 77, n // 3, n // 2]\n"
        "angle = cast(range(n)[:, none] * k %% n, f64) * 6.283185307179586 / cast(n, f64)\n"
        "c = cos(angle)\n"
        "s = sin(angle)\n"
        "error = reduce_max(abs(%s - %s))\n",
        length, actual, wanted);
    rn_session *session = session_for(rn_text_chars(&source), "disable=cuda");
    rn_tensor *error = fetched(session, "one=f64:1.0", "error");
    if (!(*(const double *)rn_tensor_data(error) < 1e-10))
        fail_test("%s of length %d is off by %g", actual, length, *(double *)rn_tensor_data(error));
    rn_tensor_free(error);
    rn_session_free(session);
    rn_text_release(&source);
}

static void every_kind_of_length(void **state) {
    (void)state;
    /* A power of two, an odd product, a prime, twice a prime, and one that is factored twice. */
    static const int lengths[] = {1024, 1155, 1009, 1018, 20000};
    for (size_t i = 0; i < RN_COUNT(lengths); i++) {
        check_length(lengths[i], "gather(fft(z), k, 1)",
                     "stack([a @ c + b @ s, b @ c - a @ s], 2)");
        check_length(lengths[i], "gather(rfft(a), k, 1)", "stack([a @ c, -a @ s], 2)");
        check_length(lengths[i], "ifft(fft(z))", "z");
        check_length(lengths[i], "irfft(rfft(a), n)", "a");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kind_of_length)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
