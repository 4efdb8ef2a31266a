/* Builds answers from words, and compares the expected ones with the record of an H100. */
#include "tests/doubles/proof/answer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE = 1024 };

static char answer[LINE];
/* Each is a row as the record would have it: the section, question and answer, between tabs. */
static char expectations[1024][LINE];
static size_t expectation_count;

/* ---- Statuses ---- */

const char *driver_word(CUresult status) {
    const char *name;
    OK(cuGetErrorName(status, &name));
    return name + strlen(status ? "CUDA_ERROR_" : "CUDA_");
}

const char *cudnn_word(cudnnStatus_t status) {
    return cudnnGetErrorString(status) + strlen("CUDNN_STATUS_");
}

const char *cublas_word(cublasStatus_t status) {
    if (status == CUBLAS_STATUS_NOT_INITIALIZED)
        return "NOT_INITIALIZED";
    return status ? "(another failure)" : "SUCCESS";
}

const char *curand_word(curandStatus_t status) {
    if (status == CURAND_STATUS_ALLOCATION_FAILED)
        return "ALLOCATION_FAILED";
    if (status == CURAND_STATUS_LAUNCH_FAILURE)
        return "LAUNCH_FAILURE";
    return status ? "(another failure)" : "SUCCESS";
}

/* ---- Answers ---- */

void answer_add(const char *format, ...) {
    size_t length = strlen(answer);
    require(length + 2 < sizeof answer);
    if (length)
        answer[length++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(answer + length, sizeof answer - length, format, arguments);
    va_end(arguments);
}

bool answer_status(const char *word) {
    answer_add("%s", word);
    return strcmp(word, "SUCCESS") == 0;
}

void answer_check(const char *section, const char *question, const char *expected) {
    char given[LINE];
    memcpy(given, answer, sizeof given);
    answer[0] = 0;
    require(expectation_count < COUNT(expectations));
    snprintf(expectations[expectation_count++], LINE, "%s\t%s\t%s\n", section, question, expected);
    if (strcmp(given, expected) != 0)
        fail_test("%s: %s\nthe card:    %s\nthe doubles: %s", section, question, expected, given);
}

/* ---- The record ---- */

static FILE *open_record(void) {
    const char *shared = getenv("RUNNEL_SHARED");
    char path[4096];
    snprintf(path, sizeof path, "%s/gpu/h100/record.tsv", shared ? shared : "");
    FILE *record = shared ? fopen(path, "r") : NULL;
    if (!record)
        skip_because("RUNNEL_SHARED does not name a folder with gpu/h100/record.tsv");
    return record;
}

void assert_expectations_are_recorded(const char *whole) {
    FILE *record = open_record();
    bool is_recorded[COUNT(expectations)] = {false};
    char row[LINE];
    while (fgets(row, sizeof row, record)) {
        size_t i = 0;
        while (i < expectation_count && strcmp(expectations[i], row) != 0)
            i++;
        if (i < expectation_count) {
            is_recorded[i] = true;
        } else if (whole && strncmp(row, whole, strlen(whole)) == 0) {
            fclose(record);
            fail_test("no test expects this row of the record: %s", row);
        }
    }
    fclose(record);
    require(expectation_count > 0);
    for (size_t i = 0; i < expectation_count; i++)
        if (!is_recorded[i])
            fail_test("the record has no such row: %s", expectations[i]);
}
