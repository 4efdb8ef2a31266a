/* The part of TensorFlow's C API that loads and runs models, on runnel. Its names, numbers and
 * layouts are those of libtensorflow 2.19, so a program may be compiled with either header and run
 * with either library. docs/models.md says what differs. */
#ifndef RN_BINDINGS_TENSORFLOW_C_API_H
#define RN_BINDINGS_TENSORFLOW_C_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the API, followed by "-runnel". */
const char *TF_Version(void);

/* ---- Statuses and buffers ---- */

typedef enum TF_Code {
    TF_OK = 0,
    TF_CANCELLED = 1,
    TF_UNKNOWN = 2,
    TF_INVALID_ARGUMENT = 3,
    TF_DEADLINE_EXCEEDED = 4,
    TF_NOT_FOUND = 5,
    TF_ALREADY_EXISTS = 6,
    TF_PERMISSION_DENIED = 7,
    TF_RESOURCE_EXHAUSTED = 8,
    TF_FAILED_PRECONDITION = 9,
    TF_ABORTED = 10,
    TF_OUT_OF_RANGE = 11,
    TF_UNIMPLEMENTED = 12,
    TF_INTERNAL = 13,
    TF_UNAVAILABLE = 14,
    TF_DATA_LOSS = 15,
    TF_UNAUTHENTICATED = 16
} TF_Code;

/* Each call that takes a status sets it, also when it succeeds. */
typedef struct TF_Status TF_Status;

TF_Status *TF_NewStatus(void);
void TF_DeleteStatus(TF_Status *status);
void TF_SetStatus(TF_Status *status, TF_Code code, const char *message);
TF_Code TF_GetCode(const TF_Status *status);
const char *TF_Message(const TF_Status *status);

typedef struct TF_Buffer {
    const void *data;
    size_t length;
    void (*data_deallocator)(void *data, size_t length); /* may be NULL */
} TF_Buffer;

TF_Buffer *TF_NewBuffer(void);
/* Copies the bytes. */
TF_Buffer *TF_NewBufferFromString(const void *bytes, size_t length);
TF_Buffer TF_GetBuffer(TF_Buffer *buffer);
void TF_DeleteBuffer(TF_Buffer *buffer);

/* ---- Tensors ---- */

typedef enum TF_DataType {
    TF_FLOAT = 1,
    TF_DOUBLE = 2,
    TF_INT32 = 3,
    TF_UINT8 = 4,
    TF_INT16 = 5,
    TF_INT8 = 6,
    TF_STRING = 7,
    TF_COMPLEX64 = 8,
    TF_COMPLEX = 8,
    TF_INT64 = 9,
    TF_BOOL = 10,
    TF_QINT8 = 11,
    TF_QUINT8 = 12,
    TF_QINT32 = 13,
    TF_BFLOAT16 = 14,
    TF_QINT16 = 15,
    TF_QUINT16 = 16,
    TF_UINT16 = 17,
    TF_COMPLEX128 = 18,
    TF_HALF = 19,
    TF_RESOURCE = 20,
    TF_VARIANT = 21,
    TF_UINT32 = 22,
    TF_UINT64 = 23,
    TF_FLOAT8_E5M2 = 24,
    TF_FLOAT8_E4M3FN = 25,
    TF_FLOAT8_E4M3FNUZ = 26,
    TF_FLOAT8_E4M3B11FNUZ = 27,
    TF_FLOAT8_E5M2FNUZ = 28,
    TF_INT4 = 29,
    TF_UINT4 = 30
} TF_DataType;

/* 0 for a type whose elements have no fixed size. */
size_t TF_DataTypeSize(TF_DataType type);

/* A tensor may have any type, but only those of runnel's dtypes can be fed. */
typedef struct TF_Tensor TF_Tensor;

/* Takes the data, also if it fails. Data that is not aligned to TF_TensorDefaultAlignment() is
 * copied, and deallocated at once. Gives NULL if `length` is too short for the shape. */
TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int rank, void *data, size_t length,
                        void (*deallocator)(void *data, size_t length, void *context),
                        void *context);
TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int rank, size_t length);
/* Gives the tensor itself, or NULL if a handle shares it. */
TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor);
void TF_DeleteTensor(TF_Tensor *tensor);
TF_DataType TF_TensorType(const TF_Tensor *tensor);
int TF_NumDims(const TF_Tensor *tensor);
int64_t TF_Dim(const TF_Tensor *tensor, int axis);
int64_t TF_TensorElementCount(const TF_Tensor *tensor);
size_t TF_TensorByteSize(const TF_Tensor *tensor);
void *TF_TensorData(const TF_Tensor *tensor);
size_t TF_TensorDefaultAlignment(void);
bool TF_TensorIsAligned(const TF_Tensor *tensor);

/* ---- The elements of a TF_STRING tensor ---- */

typedef struct TF_TString {
    size_t words[3];
} TF_TString;

typedef enum TF_TString_Type {
    TF_TSTR_SMALL = 0,
    TF_TSTR_LARGE = 1,
    TF_TSTR_OFFSET = 2,
    TF_TSTR_VIEW = 3
} TF_TString_Type;

void TF_StringInit(TF_TString *string);
void TF_StringCopy(TF_TString *string, const char *bytes, size_t size);
void TF_StringAssignView(TF_TString *string, const char *bytes, size_t size);
const char *TF_StringGetDataPointer(const TF_TString *string);
TF_TString_Type TF_StringGetType(const TF_TString *string);
size_t TF_StringGetSize(const TF_TString *string);
size_t TF_StringGetCapacity(const TF_TString *string);
void TF_StringDealloc(TF_TString *string);

/* TensorFlow's header has these inline, and programs test its guard to learn that they exist. */
#define TENSORFLOW_C_TF_TSTRING_H_
#define TF_TString_Init TF_StringInit
#define TF_TString_Copy TF_StringCopy
#define TF_TString_AssignView TF_StringAssignView
#define TF_TString_GetDataPointer TF_StringGetDataPointer
#define TF_TString_GetType TF_StringGetType
#define TF_TString_GetSize TF_StringGetSize
#define TF_TString_GetCapacity TF_StringGetCapacity
#define TF_TString_Dealloc TF_StringDealloc

/* ---- Graphs ---- */

typedef struct TF_Graph TF_Graph;
/* A node. It belongs to its graph. */
typedef struct TF_Operation TF_Operation;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;

typedef struct TF_Output {
    TF_Operation *oper;
    int index;
} TF_Output;

TF_Graph *TF_NewGraph(void);
/* The graph lasts until its sessions have been deleted too. */
void TF_DeleteGraph(TF_Graph *graph);

TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);
void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *options, const char *prefix);
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *options);
/* Adds the nodes, which the graph's existing sessions see too. They cannot read those of another
 * import. A run that uses several imports runs them in turn, so a failure keeps what the earlier
 * ones assigned. A reference variable has the type of its elements. */
void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                            const TF_ImportGraphDefOptions *options, TF_Status *status);

/* These two give NULL if there is no such node. `*position` starts at 0. */
TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name);
TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position);
const char *TF_OperationName(TF_Operation *operation);
const char *TF_OperationOpType(TF_Operation *operation);
const char *TF_OperationDevice(TF_Operation *operation);
int TF_OperationNumOutputs(TF_Operation *operation);
TF_DataType TF_OperationOutputType(TF_Output output);
/* An unknown rank or size is -1. */
int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status);
void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int rank,
                            TF_Status *status);

/* ---- Sessions ---- */

typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Session TF_Session;

TF_SessionOptions *TF_NewSessionOptions(void);
/* Only "", for this process, can be used. */
void TF_SetTarget(TF_SessionOptions *options, const char *target);
/* Takes a serialised ConfigProto. */
void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t length, TF_Status *status);
void TF_DeleteSessionOptions(TF_SessionOptions *options);

/* On the graph of a SavedModel, a new session starts from the saved variables. */
TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status);
/* `graph` must be empty. `meta_graph_def`, unless it is NULL, gets the serialised MetaGraphDef. */
TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *options,
                                         const TF_Buffer *run_options, const char *folder,
                                         const char *const *tags, int tag_count, TF_Graph *graph,
                                         TF_Buffer *meta_graph_def, TF_Status *status);
/* The caller deletes the tensors in `output_values`, which are all NULL after a failure. Any number
 * of threads may run one session. */
void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options, const TF_Output *inputs,
                   TF_Tensor *const *input_values, int input_count, const TF_Output *outputs,
                   TF_Tensor **output_values, int output_count, const TF_Operation *const *targets,
                   int target_count, TF_Buffer *run_metadata, TF_Status *status);
/* Cancels the runs in progress, and refuses later ones. */
void TF_CloseSession(TF_Session *session, TF_Status *status);
void TF_DeleteSession(TF_Session *session, TF_Status *status);

/* ---- Eager execution, on the CPU ---- */

typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_TensorHandle TFE_TensorHandle;
typedef struct TFE_Op TFE_Op;

TFE_ContextOptions *TFE_NewContextOptions(void);
void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto, size_t length,
                                 TF_Status *status);
void TFE_DeleteContextOptions(TFE_ContextOptions *options);
TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status);
void TFE_DeleteContext(TFE_Context *context);

/* A handle shares the memory of the tensor that it was made from, or that it resolves to. */
TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status);
TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *handle, TF_Status *status);
TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *handle, TF_Status *status);
void TFE_DeleteTensorHandle(TFE_TensorHandle *handle);
TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *handle);
int TFE_TensorHandleNumDims(TFE_TensorHandle *handle, TF_Status *status);
int64_t TFE_TensorHandleDim(TFE_TensorHandle *handle, int axis, TF_Status *status);
const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *handle, TF_Status *status);
const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *handle, TF_Status *status);

/* An op is any that runnel imports from a GraphDef and that keeps no state, or StringFormat. */
TFE_Op *TFE_NewOp(TFE_Context *context, const char *type, TF_Status *status);
void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status);
void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int count, TF_Status *status);
void TFE_OpSetAttrString(TFE_Op *op, const char *name, const void *value, size_t length);
void TFE_OpSetAttrInt(TFE_Op *op, const char *name, int64_t value);
void TFE_OpSetAttrFloat(TFE_Op *op, const char *name, float value);
void TFE_OpSetAttrBool(TFE_Op *op, const char *name, unsigned char value);
void TFE_OpSetAttrType(TFE_Op *op, const char *name, TF_DataType value);
void TFE_OpSetAttrIntList(TFE_Op *op, const char *name, const int64_t *values, int count);
/* `*count` is the room in `results`, and then their number. The op loses its inputs and
 * attributes. */
void TFE_Execute(TFE_Op *op, TFE_TensorHandle **results, int *count, TF_Status *status);
void TFE_DeleteOp(TFE_Op *op);

/* ---- The rest of the API, which links but does nothing ---- */

/* These let bindings such as Go's and Rust's build. Each gives TF_UNIMPLEMENTED with its name. A
 * setter that has no status fails the call that uses its handle, and any other call without one
 * gives zero and names itself on stderr. */

typedef struct TF_ApiDefMap TF_ApiDefMap;
typedef struct TF_DeprecatedSession TF_DeprecatedSession;
typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;
typedef struct TF_Library TF_Library;
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Server TF_Server;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;
typedef void (*TSL_PayloadVisitor)(const char *key, const char *value, void *capture);

typedef enum TF_AttrType {
    TF_ATTR_STRING,
    TF_ATTR_INT,
    TF_ATTR_FLOAT,
    TF_ATTR_BOOL,
    TF_ATTR_TYPE,
    TF_ATTR_SHAPE,
    TF_ATTR_TENSOR,
    TF_ATTR_PLACEHOLDER,
    TF_ATTR_FUNC
} TF_AttrType;

typedef enum TFE_ContextDevicePlacementPolicy {
    TFE_DEVICE_PLACEMENT_EXPLICIT,
    TFE_DEVICE_PLACEMENT_WARN,
    TFE_DEVICE_PLACEMENT_SILENT,
    TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32
} TFE_ContextDevicePlacementPolicy;

typedef struct TF_Input {
    TF_Operation *oper;
    int index;
} TF_Input;

typedef struct TF_AttrMetadata {
    unsigned char is_list;
    int64_t list_size;
    TF_AttrType type;
    int64_t total_size;
} TF_AttrMetadata;

typedef struct TF_WhileParams {
    int ninputs;
    TF_Graph *cond_graph;
    const TF_Output *cond_inputs;
    TF_Output cond_output;
    TF_Graph *body_graph;
    const TF_Output *body_inputs;
    TF_Output *body_outputs;
    const char *name;
} TF_WhileParams;

#define RN_LIBTF_PROCEDURE(response, name, parameters) void name parameters;
#define RN_LIBTF_FUNCTION(response, type, name, parameters) type name parameters;
#include "unimplemented.inc"
#undef RN_LIBTF_PROCEDURE
#undef RN_LIBTF_FUNCTION

#ifdef __cplusplus
}
#endif

#endif
