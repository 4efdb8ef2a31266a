/* The driver's double: streams, events and waits. A wait that is made to fail still runs the work,
 * so that its caller may free what the work used. */
#include "tests/doubles/driver/driver.h"

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_REQUIRE(Flags <= CU_STREAM_NON_BLOCKING, "unknown flags %#x", Flags);
    *phStream = (CUstream)dbl_stream_create(Flags == CU_STREAM_DEFAULT);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    dbl_stream *stream = dbl_use(DBL_STREAM, hStream);
    if (dbl_capture_state_of(stream) != DBL_NOT_CAPTURING)
        dbl_finding("leak", "the stream's capture has not been ended");
    dbl_run_to(dbl_mark_end(stream));
    dbl_destroy(stream);
    return driver_status(injected);
}

static CUresult wait_for(dbl_mark mark, int injected) {
    dbl_counts.waits++;
    dbl_run_to(mark);
    return driver_status(injected);
}

/* The work finishes just after the query, so that a loop that polls will end. */
static CUresult ask_about(dbl_mark mark, int injected) {
    bool was_past = dbl_is_past(mark);
    dbl_run_to(mark);
    CUresult status = driver_status(injected);
    return status || was_past ? status : CUDA_ERROR_NOT_READY;
}

typedef CUresult waiter(dbl_mark mark, int injected);

static CUresult on_stream(waiter *wait, CUstream handle, int injected) {
    dbl_stream *stream = dbl_stream_for(handle);
    DRIVER_TRY(dbl_check_direct_call(stream));
    DRIVER_TRY(dbl_check_unsafe_call());
    return wait(dbl_mark_end(stream), injected);
}

/* An event may be waited for from any context. */
static CUresult on_event(waiter *wait, CUevent handle, int injected) {
    const dbl_event *event = dbl_find(DBL_EVENT, handle);
    DRIVER_TRY(dbl_check_event_wait(event));
    return wait(event->mark, injected);
}

CUresult cuStreamSynchronize(CUstream hStream) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return on_stream(wait_for, hStream, injected);
}

CUresult cuStreamQuery(CUstream hStream) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return on_stream(ask_about, hStream, injected);
}

CUresult cuCtxSynchronize(void) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    DRIVER_TRY(dbl_check_context_wait());
    dbl_counts.waits++;
    dbl_run_context(dbl_current());
    return driver_status(injected);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_MODELLED(Flags < CU_EVENT_INTERPROCESS, "event flags %#x", Flags);
    *phEvent = dbl_create(DBL_EVENT, sizeof(dbl_event), dbl_current());
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    dbl_destroy(dbl_use(DBL_EVENT, hEvent));
    return driver_status(injected);
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    return (CUresult)dbl_event_record(dbl_use(DBL_EVENT, hEvent), dbl_stream_for(hStream));
}

CUresult cuEventSynchronize(CUevent hEvent) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return on_event(wait_for, hEvent, injected);
}

CUresult cuEventQuery(CUevent hEvent) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return on_event(ask_about, hEvent, injected);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    DBL_REQUIRE(Flags <= CU_EVENT_WAIT_EXTERNAL, "unknown flags %#x", Flags);
    const dbl_event *event = dbl_find(DBL_EVENT, hEvent);
    dbl_stream *stream = dbl_stream_for(hStream);
    return (CUresult)(Flags ? dbl_event_follow_external : dbl_event_follow)(event, stream);
}
