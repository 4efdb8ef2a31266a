/* Statuses, with TensorFlow's code for each of runnel's errors, and buffers. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/internal.h"

struct TF_Status {
    TF_Code code;
    char *message; /* NULL if there is none, or was no memory for it */
};

const char *TF_Version(void) {
    return "2.19.1-runnel";
}

TF_Status *TF_NewStatus(void) {
    return calloc(1, sizeof(TF_Status));
}

void TF_DeleteStatus(TF_Status *status) {
    if (status)
        free(status->message);
    free(status);
}

char *rn_libtf_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : malloc((size_t)length + 1);
    va_start(arguments, format);
    if (text)
        vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

/* The message may be the status's own. */
void TF_SetStatus(TF_Status *status, TF_Code code, const char *message) {
    char *copy = code != TF_OK && message ? rn_libtf_printf("%s", message) : NULL;
    free(status->message);
    *status = (TF_Status){code, copy};
}

TF_Code TF_GetCode(const TF_Status *status) {
    return status->code;
}

const char *TF_Message(const TF_Status *status) {
    return status->message ? status->message : "";
}

bool rn_libtf_fail(TF_Status *status, TF_Code code, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    TF_SetStatus(status, code, message);
    return false;
}

bool rn_libtf_out_of_memory(TF_Status *status) {
    return rn_libtf_fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
}

bool rn_libtf_lack(TF_Status *status, const char *function) {
    return rn_libtf_fail(status, TF_UNIMPLEMENTED, "runnel's libtensorflow does not implement %s",
                         function);
}

bool rn_libtf_check_setters(TF_Status *status, const rn_libtf_settable *handle) {
    return !handle->lacked || rn_libtf_lack(status, handle->lacked);
}

static TF_Code code_of(rn_status result) {
    static const TF_Code codes[] = {
        [RN_OK] = TF_OK,
        [RN_INVALID_ARGUMENT] = TF_INVALID_ARGUMENT,
        [RN_NOT_FOUND] = TF_NOT_FOUND,
        [RN_OUT_OF_MEMORY] = TF_RESOURCE_EXHAUSTED,
        [RN_IO_ERROR] = TF_FAILED_PRECONDITION,
        [RN_BAD_FILE] = TF_DATA_LOSS,
        [RN_UNSUPPORTED] = TF_UNIMPLEMENTED,
        [RN_LIMIT_EXCEEDED] = TF_UNIMPLEMENTED,
        [RN_UNAVAILABLE] = TF_INVALID_ARGUMENT, /* as for a device that cannot be assigned */
        [RN_DEVICE_ERROR] = TF_INTERNAL,
        [RN_INTERNAL] = TF_INTERNAL,
        [RN_CANCELLED] = TF_CANCELLED,
        [RN_DEADLINE_EXCEEDED] = TF_DEADLINE_EXCEEDED};
    if (result == RN_INVALID_ARGUMENT && strstr(rn_error_message(), " is uninitialised"))
        return TF_FAILED_PRECONDITION;
    return (size_t)result < RN_LIBTF_COUNT(codes) ? codes[result] : TF_UNKNOWN;
}

bool rn_libtf_check(TF_Status *status, rn_status result) {
    TF_SetStatus(status, code_of(result), result ? rn_error_message() : NULL);
    return result == RN_OK;
}

/* ---- Buffers ---- */

static void free_bytes(void *data, size_t length) {
    (void)length;
    free(data);
}

bool rn_libtf_buffer_fill(TF_Buffer *buffer, const void *bytes, size_t length) {
    void *copy = malloc(length ? length : 1);
    if (!copy)
        return false;
    *buffer = (TF_Buffer){length ? memcpy(copy, bytes, length) : copy, length, free_bytes};
    return true;
}

TF_Buffer *TF_NewBuffer(void) {
    return calloc(1, sizeof(TF_Buffer));
}

TF_Buffer *TF_NewBufferFromString(const void *bytes, size_t length) {
    TF_Buffer *buffer = TF_NewBuffer();
    if (buffer && rn_libtf_buffer_fill(buffer, bytes, length))
        return buffer;
    free(buffer);
    return NULL;
}

TF_Buffer TF_GetBuffer(TF_Buffer *buffer) {
    return *buffer;
}

void TF_DeleteBuffer(TF_Buffer *buffer) {
    if (buffer && buffer->data_deallocator)
        buffer->data_deallocator((void *)buffer->data, buffer->length);
    free(buffer);
}
