/* The driver's double: the calls that begin, end and ask about a stream capture. */
#include "tests/doubles/driver/driver.h"

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "unknown mode %d", mode);
    return (CUresult)dbl_capture_begin(dbl_stream_for(hStream), (dbl_capture_mode)mode);
}

/* When it is made to fail, the capture still ends, as a spoiled one does. */
CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    DBL_ENTER(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    DBL_REQUIRE(phGraph, "there is nowhere to put the graph");
    dbl_graph *graph;
    dbl_refusal refusal = dbl_capture_end(dbl_stream_for(hStream), &graph);
    CUresult status = driver_status(injected);
    if (status && graph)
        dbl_graph_destroy(graph);
    *phGraph = status ? NULL : (CUgraph)graph;
    return status ? status : (CUresult)refusal;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    const dbl_stream *stream = dbl_stream_for(hStream);
    if (dbl_is_held_by_capture(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *captureStatus = (CUstreamCaptureStatus)dbl_capture_state_of(stream);
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    *mode = (CUstreamCaptureMode)dbl_exchange_thread_mode((dbl_capture_mode)*mode);
    return CUDA_SUCCESS;
}
