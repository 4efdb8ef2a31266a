/* A sound library that is none of NVIDIA's, for the tests to copy, rename and damage. */
int sample_answer(void);

int sample_answer(void) {
    return 42;
}
