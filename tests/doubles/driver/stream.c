/* The driver's double: streams, events and waits. A wait that is made to fail still runs the work,
 * so that its caller may free what the work used. */
#include "tests/doubles/driver/driver.h"

typedef struct event {
    dbl_object object;
    dbl_mark mark;
} event;

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_REQUIRE(Flags <= CU_STREAM_NON_BLOCKING, "unknown flags %#x", Flags);
    *phStream = (CUstream)dbl_stream_create(Flags == CU_STREAM_DEFAULT);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    dbl_stream *stream = dbl_use(DBL_STREAM, hStream);
    dbl_run_to(dbl_mark_end(stream));
    dbl_destroy(stream);
    return driver_status(injected);
}

static CUresult wait_for(dbl_mark mark, int injected) {
    dbl_counts.waits++;
    dbl_run_to(mark);
    return driver_status(injected);
}

/* The work finishes just after the question, so that a loop of them ends. */
static CUresult ask_about(dbl_mark mark, int injected) {
    bool was_past = dbl_is_past(mark);
    dbl_run_to(mark);
    CUresult status = driver_status(injected);
    return status || was_past ? status : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return wait_for(dbl_mark_end(dbl_stream_for(hStream)), injected);
}

CUresult cuStreamQuery(CUstream hStream) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return ask_about(dbl_mark_end(dbl_stream_for(hStream)), injected);
}

CUresult cuCtxSynchronize(void) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    dbl_counts.waits++;
    dbl_run_context(dbl_current());
    return driver_status(injected);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_MODELLED(Flags < CU_EVENT_INTERPROCESS, "event flags %#x", Flags);
    *phEvent = dbl_create(DBL_EVENT, sizeof(event), dbl_current());
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    dbl_destroy(dbl_use(DBL_EVENT, hEvent));
    return driver_status(injected);
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    ((event *)dbl_use(DBL_EVENT, hEvent))->mark = dbl_mark_end(dbl_stream_for(hStream));
    return CUDA_SUCCESS;
}

/* An event may be waited for from any context. */
static dbl_mark mark_of(CUevent handle) {
    return ((event *)dbl_find(DBL_EVENT, handle))->mark;
}

CUresult cuEventSynchronize(CUevent hEvent) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return wait_for(mark_of(hEvent), injected);
}

CUresult cuEventQuery(CUevent hEvent) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return ask_about(mark_of(hEvent), injected);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DBL_MODELLED(Flags == 0, "wait flags %#x", Flags);
    dbl_follow(dbl_stream_for(hStream), mark_of(hEvent));
    return CUDA_SUCCESS;
}
