/* Session options: reads a ConfigProto, and turns it into runnel's options. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/internal.h"
#include "bindings/tensorflow/wire.h"

/* The numbers of the fields, from TensorFlow's config.proto. */
enum {
    DEVICE_COUNT = 1,
    INTRA_OP_THREADS = 2,
    GPU_OPTIONS = 6,
    ALLOW_SOFT_PLACEMENT,
    LOG_DEVICE_PLACEMENT,
    OPERATION_TIMEOUT = 11
};
enum { VISIBLE_DEVICE_LIST = 5 };

static bool read_device_count(rn_libtf_config *config, rn_libtf_reader entry) {
    bool is_gpu = false;
    int count = 0;
    for (rn_libtf_field field; rn_libtf_read_field(&entry, &field);) {
        if (field.number == RN_LIBTF_MAP_KEY)
            is_gpu = rn_libtf_reader_equals(field.body, "GPU");
        if (field.number == RN_LIBTF_MAP_VALUE)
            count = (int)field.value;
    }
    if (is_gpu) {
        config->limits_gpus = count >= 0;
        config->most_gpus = count;
    }
    return !entry.size;
}

static bool read_gpu_options(rn_libtf_config *config, rn_libtf_reader options) {
    for (rn_libtf_field field; rn_libtf_read_field(&options, &field);) {
        if (field.number != VISIBLE_DEVICE_LIST)
            continue;
        if (field.body.size >= sizeof config->visible_gpus)
            return false;
        memcpy(config->visible_gpus, field.body.at, field.body.size);
        config->visible_gpus[field.body.size] = '\0';
    }
    return !options.size;
}

bool rn_libtf_config_parse(rn_libtf_config *config, const void *proto, size_t length,
                           TF_Status *status) {
    rn_libtf_config read = {0};
    rn_libtf_reader message = {proto, length};
    bool is_sound = true;
    for (rn_libtf_field field; is_sound && rn_libtf_read_field(&message, &field);) {
        if (field.number == DEVICE_COUNT)
            is_sound = read_device_count(&read, field.body);
        else if (field.number == GPU_OPTIONS)
            is_sound = read_gpu_options(&read, field.body);
        else if (field.number == INTRA_OP_THREADS)
            read.threads = (int)field.value;
        else if (field.number == ALLOW_SOFT_PLACEMENT)
            read.allows_soft_placement = field.value;
        else if (field.number == LOG_DEVICE_PLACEMENT)
            read.logs_placement = field.value;
        else if (field.number == OPERATION_TIMEOUT)
            read.timeout_milliseconds = (int64_t)field.value;
    }
    if (!is_sound || message.size)
        return rn_libtf_fail(status, TF_INVALID_ARGUMENT, "Unparseable ConfigProto");
    *config = read;
    return rn_libtf_check(status, RN_OK);
}

/* TensorFlow reads this variable where the proto gives no count. */
static rn_status set_threads(rn_options *options, int threads) {
    enum { MOST_THREADS = 1024 };
    const char *variable = getenv("TF_NUM_INTRAOP_THREADS");
    long count = threads > 0 || !variable ? threads : strtol(variable, NULL, 10);
    char text[24];
    snprintf(text, sizeof text, "%ld", count < MOST_THREADS ? count : MOST_THREADS);
    return count > 0 ? rn_options_set(options, "threads", text) : RN_OK;
}

/* A count of GPUs keeps so many of the first that are visible. */
static rn_status set_gpus(rn_options *options, const rn_libtf_config *config) {
    if (config->limits_gpus && !config->most_gpus)
        return rn_options_set(options, "disable", "cuda");
    if (!config->limits_gpus && !*config->visible_gpus)
        return RN_OK;
    char list[sizeof config->visible_gpus];
    snprintf(list, sizeof list, "%s",
             *config->visible_gpus ? config->visible_gpus
                                   : "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15");
    int count = 0;
    for (char *at = list; config->limits_gpus && *at; at++)
        if (*at == ',' && ++count == config->most_gpus)
            *at = '\0';
    return rn_options_set(options, "visible_gpus", list);
}

bool rn_libtf_config_apply(const rn_libtf_config *config, rn_options **options, TF_Status *status) {
    rn_status result = rn_options_create(options);
    if (!result)
        result = set_threads(*options, config->threads);
    if (!result)
        result = set_gpus(*options, config);
    if (!result)
        result = rn_options_set(*options, "soft_placement",
                                config->allows_soft_placement ? "true" : "false");
    if (!result && config->logs_placement)
        result = rn_options_set(*options, "log_device_placement", "true");
    return rn_libtf_check(status, result);
}

TF_SessionOptions *TF_NewSessionOptions(void) {
    return calloc(1, sizeof(TF_SessionOptions));
}

void TF_SetTarget(TF_SessionOptions *options, const char *target) {
    snprintf(options->target, sizeof options->target, "%s", target);
}

void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t length, TF_Status *status) {
    rn_libtf_config_parse(&options->config, proto, length, status);
}

void TF_DeleteSessionOptions(TF_SessionOptions *options) {
    free(options);
}
