/* The double of cuRAND: the Philox4x32-10 generator in its default ordering. */
#include <curand.h>
#include <math.h>

#include "tests/doubles/machine/capture.h"
#include "tests/doubles/machine/memory.h"
#include "tests/doubles/release.h"

struct curandGenerator_st {
    dbl_object object;
    cudaStream_t stream;
    uint64_t seed, offset, position; /* the position starts at the offset */
    bool has_state;                  /* its first draw has allocated its state on the device */
    bool is_seeded; /* that state has been set up since the last new seed or offset */
};

/* Blocks of four words are dealt in turn from this many subsequences. */
enum { SUBSEQUENCES = 1 << 16 };

/* ---- Generators ---- */

curandStatus_t curandGetVersion(int *version) {
    DBL_CALL(0);
    *version = dbl_own.curand[0] * 1000 + dbl_own.curand[1] * 100 + dbl_own.curand[2];
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGetProperty(libraryPropertyType type, int *value) {
    DBL_CALL(0);
    DBL_REQUIRE(type <= PATCH_LEVEL, "unknown property %d", type);
    *value = dbl_own.curand[type];
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandCreateGenerator(curandGenerator_t *generator, curandRngType_t rng_type) {
    DBL_CALL(CURAND_STATUS_ALLOCATION_FAILED);
    DBL_MODELLED(rng_type == CURAND_RNG_PSEUDO_PHILOX4_32_10, "generator type %d", rng_type);
    if (!dbl_can_start(dbl_cuda_version()))
        return CURAND_STATUS_INITIALIZATION_FAILED;
    *generator = dbl_create(DBL_GENERATOR, sizeof **generator, dbl_current());
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
    DBL_ENTER(CURAND_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_GENERATOR, generator);
    /* Freeing its state may spoil a capture, but the call succeeds regardless. */
    if (generator->has_state)
        dbl_check_unsafe_call();
    dbl_destroy(generator);
    return injected;
}

curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
    DBL_CALL(CURAND_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_GENERATOR, generator);
    dbl_stream_for(stream);
    generator->stream = stream;
    return CURAND_STATUS_SUCCESS;
}

/* Setting up a generator's state waits for the whole context, and the first time it allocates. On
 * an H100, a seed, an offset and a draw together fail during any capture. Which of the three calls
 * fails is not known, so here each does. */
static curandStatus_t check_seeding(curandGenerator_t generator) {
    if (!generator->has_state && dbl_check_unsafe_call())
        return CURAND_STATUS_ALLOCATION_FAILED;
    return dbl_check_context_wait() ? CURAND_STATUS_LAUNCH_FAILURE : CURAND_STATUS_SUCCESS;
}

static curandStatus_t restart(curandGenerator_t generator) {
    generator->position = generator->offset;
    generator->is_seeded = false;
    return check_seeding(generator);
}

curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                  unsigned long long seed) {
    DBL_CALL(CURAND_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_GENERATOR, generator);
    generator->seed = seed;
    return restart(generator);
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
    DBL_CALL(CURAND_STATUS_INTERNAL_ERROR);
    dbl_use(DBL_GENERATOR, generator);
    generator->offset = offset;
    return restart(generator);
}

/* ---- The stream of numbers ---- */

static uint32_t word_at(uint64_t seed, uint64_t position) {
    uint64_t block = position / 4, step = block / SUBSEQUENCES;
    uint32_t x[4] = {(uint32_t)step, (uint32_t)(step >> 32), (uint32_t)(block % SUBSEQUENCES), 0};
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = 0xD2511F53ULL * x[0], second = 0xCD9E8D57ULL * x[2];
        x[0] = (uint32_t)(second >> 32) ^ x[1] ^ ((uint32_t)seed + round * 0x9E3779B9U);
        x[1] = (uint32_t)second;
        x[2] = (uint32_t)(first >> 32) ^ x[3] ^ ((uint32_t)(seed >> 32) + round * 0xBB67AE85U);
        x[3] = (uint32_t)first;
    }
    return x[position % 4];
}

/* Maps a word into (0, range]. The device fuses the multiplication and the addition. */
static float scaled(uint32_t word, float range) {
    float step = range * 0x1p-32F;
    return fmaf((float)word, step, step / 2);
}

/* The Box-Muller transform, which turns each pair of words into a pair of normal numbers. */
static float normal_at(uint64_t seed, uint64_t position) {
    float radius = sqrtf(-2 * logf(scaled(word_at(seed, position & ~1ULL), 1)));
    float angle = scaled(word_at(seed, position | 1), 6.2831855F);
    return radius * (position % 2 ? cosf(angle) : sinf(angle));
}

typedef struct request {
    enum { WORDS, UNIFORM, NORMAL } distribution;
    void *output;
    size_t count;
    float mean, deviation;
    uint64_t seed, position;
} request;

static void run_request(void *arguments) {
    const request *work = arguments;
    size_t bytes = work->count * sizeof(uint32_t);
    dbl_block *block = dbl_device_block(dbl_running_context(), work->output, bytes, "the output");
    dbl_block_open(block);
    dbl_set_written(block, work->output, bytes, true);
    uint64_t seed = work->seed + dbl_is_wrong("curand");
    uint32_t *words = work->output;
    float *reals = work->output;
    for (size_t i = 0; i < work->count; i++) {
        uint64_t position = work->position + i;
        if (work->distribution == WORDS)
            words[i] = word_at(seed, position);
        else if (work->distribution == UNIFORM)
            reals[i] = scaled(word_at(seed, position), 1);
        else
            reals[i] = fmaf(work->deviation, normal_at(seed, position), work->mean);
    }
}

/* The subsequences' states live on the device, so a replay does not repeat its numbers: it takes
 * the next ones of the subsequences that the captured call used. */
static void skip_earlier_replays(dbl_work *work) {
    const uint64_t round = 4 * SUBSEQUENCES;
    request *draw = (request *)work->arguments;
    draw->position += work->replays * ((draw->count + round - 1) / round * round);
}

/* cuRAND documents that normals come in pairs. On an H100, version 10.4 made any number of them at
 * any float's address, and earlier versions have not been tried. */
static bool needs_pairs(void) {
    return dbl_own.curand[1] < 4;
}

static curandStatus_t generate(curandGenerator_t generator, request work) {
    dbl_use(DBL_GENERATOR, generator);
    if (dbl_current()->fault)
        return CURAND_STATUS_PREEXISTING_FAILURE;
    dbl_device_block(dbl_current(), work.output, work.count * sizeof(uint32_t), "the output");
    size_t alignment = work.distribution == NORMAL && needs_pairs() ? 8 : 4;
    if ((uintptr_t)work.output % alignment)
        dbl_finding("misaligned", "the output is not at a multiple of %zu", alignment);
    if (!generator->is_seeded) {
        curandStatus_t status = check_seeding(generator);
        if (status)
            return status;
        dbl_library_wait();
        generator->has_state = true;
        generator->is_seeded = true;
    }
    work.seed = generator->seed;
    work.position = generator->position;
    dbl_work *kernel = dbl_work_create(DBL_KERNEL, run_request, &work, sizeof work);
    kernel->owner = dbl_refer_to(&generator->object);
    kernel->prepare = skip_earlier_replays;
    if (dbl_submit(dbl_stream_for(generator->stream), kernel))
        return CURAND_STATUS_LAUNCH_FAILURE;
    generator->position += work.count;
    dbl_counts.library_work++;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGenerate(curandGenerator_t generator, unsigned *outputPtr, size_t num) {
    DBL_CALL(CURAND_STATUS_LAUNCH_FAILURE);
    return generate(generator, (request){.distribution = WORDS, .output = outputPtr, .count = num});
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float *outputPtr, size_t num) {
    DBL_CALL(CURAND_STATUS_LAUNCH_FAILURE);
    return generate(generator,
                    (request){.distribution = UNIFORM, .output = outputPtr, .count = num});
}

curandStatus_t curandGenerateNormal(curandGenerator_t generator, float *outputPtr, size_t n,
                                    float mean, float stddev) {
    DBL_CALL(CURAND_STATUS_LAUNCH_FAILURE);
    DBL_REQUIRE(n % 2 == 0 || !needs_pairs(),
                "normals come in pairs, so %zu is CURAND_STATUS_LENGTH_NOT_MULTIPLE", n);
    return generate(generator, (request){.distribution = NORMAL,
                                         .output = outputPtr,
                                         .count = n,
                                         .mean = mean,
                                         .deviation = stddev});
}
