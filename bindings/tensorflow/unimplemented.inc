/* The rest of the functions that bindings link, with the way in which each responds. c_api.h
 * declares them from this table, and unimplemented.c defines them. */
/* clang-format off */

/* These set their status to TF_UNIMPLEMENTED, with their name. */
RN_LIBTF_PROCEDURE(FAILS, TF_TensorBitcastFrom, (const TF_Tensor *from, TF_DataType type, TF_Tensor
    *to, const int64_t *new_dims, int num_new_dims, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_TensorFromProto, (const TF_Buffer *from, TF_Tensor *to, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_GraphSetTensorShape, (TF_Graph *graph, TF_Output output, const int64_t
    *dims, int num_dims, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SetAttrTensorShapeProto, (TF_OperationDescription *desc, const char
    *attr_name, const void *proto, size_t proto_len, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SetAttrTensorShapeProtoList, (TF_OperationDescription *desc, const char
    *attr_name, const void *const *protos, const size_t *proto_lens, int num_shapes, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SetAttrTensor, (TF_OperationDescription *desc, const char *attr_name,
    TF_Tensor *value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SetAttrTensorList, (TF_OperationDescription *desc, const char *attr_name,
    TF_Tensor *const *values, int num_values, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SetAttrValueProto, (TF_OperationDescription *desc, const char *attr_name,
    const void *proto, size_t proto_len, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Operation *, TF_FinishOperationLocked, (TF_OperationDescription *desc,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Operation *, TF_FinishOperation, (TF_OperationDescription *desc, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, int, TF_OperationOutputListLength, (TF_Operation *oper, const char *arg_name,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, int, TF_OperationInputListLength, (TF_Operation *oper, const char *arg_name,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_AttrMetadata, TF_OperationGetAttrMetadata, (TF_Operation *oper, const char
    *attr_name, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrString, (TF_Operation *oper, const char *attr_name, void
    *value, size_t max_length, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrStringList, (TF_Operation *oper, const char *attr_name,
    void **values, size_t *lengths, int max_values, void *storage, size_t storage_size, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrInt, (TF_Operation *oper, const char *attr_name, int64_t
    *value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrIntList, (TF_Operation *oper, const char *attr_name,
    int64_t *values, int max_values, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrFloat, (TF_Operation *oper, const char *attr_name, float
    *value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrFloatList, (TF_Operation *oper, const char *attr_name,
    float *values, int max_values, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrBool, (TF_Operation *oper, const char *attr_name, unsigned
    char *value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrBoolList, (TF_Operation *oper, const char *attr_name,
    unsigned char *values, int max_values, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrType, (TF_Operation *oper, const char *attr_name,
    TF_DataType *value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrTypeList, (TF_Operation *oper, const char *attr_name,
    TF_DataType *values, int max_values, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrShape, (TF_Operation *oper, const char *attr_name, int64_t
    *value, int num_dims, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrShapeList, (TF_Operation *oper, const char *attr_name,
    int64_t **dims, int *num_dims, int num_shapes, int64_t *storage, int storage_size, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrTensorShapeProto, (TF_Operation *oper, const char
    *attr_name, TF_Buffer *value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrTensorShapeProtoList, (TF_Operation *oper, const char
    *attr_name, TF_Buffer **values, int max_values, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrTensor, (TF_Operation *oper, const char *attr_name,
    TF_Tensor **value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrTensorList, (TF_Operation *oper, const char *attr_name,
    TF_Tensor **values, int max_values, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrValueProto, (TF_Operation *oper, const char *attr_name,
    TF_Buffer *output_attr_value, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationGetAttrName, (TF_Operation *oper, int i, char *output, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_GraphToGraphDef, (TF_Graph *graph, TF_Buffer *output_graph_def, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_GraphGetOpDef, (TF_Graph *graph, const char *op_name, TF_Buffer
    *output_op_def, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_GraphVersions, (TF_Graph *graph, TF_Buffer *output_version_def, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, TF_ImportGraphDefResults *, TF_GraphImportGraphDefWithResults, (TF_Graph
    *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_ImportGraphDefResults *, TF_GraphImportGraphDefWithResultsNoSerialization,
    (TF_Graph *graph, const TF_Buffer *graph_def, const TF_ImportGraphDefOptions *options, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_GraphImportGraphDefWithReturnOutputs, (TF_Graph *graph, const TF_Buffer
    *graph_def, const TF_ImportGraphDefOptions *options, TF_Output *return_outputs, int
    num_return_outputs, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_GraphCopyFunction, (TF_Graph *g, const TF_Function *func, const
    TF_Function *grad, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, int, TF_GraphGetFunctions, (TF_Graph *g, TF_Function **funcs, int max_func,
    TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_OperationToNodeDef, (TF_Operation *oper, TF_Buffer *output_node_def,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_WhileParams, TF_NewWhile, (TF_Graph *g, TF_Output *inputs, int ninputs,
    TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_FinishWhile, (const TF_WhileParams *params, TF_Status *status, TF_Output
    *outputs))
RN_LIBTF_PROCEDURE(FAILS, TF_AddGradients, (TF_Graph *g, TF_Output *y, int ny, TF_Output *x, int nx,
    TF_Output *dx, TF_Status *status, TF_Output *dy))
RN_LIBTF_PROCEDURE(FAILS, TF_AddGradientsWithPrefix, (TF_Graph *g, const char *prefix, TF_Output *y,
    int ny, TF_Output *x, int nx, TF_Output *dx, TF_Status *status, TF_Output *dy))
RN_LIBTF_FUNCTION(FAILS, TF_Function *, TF_GraphToFunction, (const TF_Graph *fn_body, const char
    *fn_name, unsigned char append_hash_to_fn_name, int num_opers, const TF_Operation *const *opers,
    int ninputs, const TF_Output *inputs, int noutputs, const TF_Output *outputs, const char *const
    *output_names, const TF_FunctionOptions *opts, const char *description, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Function *, TF_GraphToFunctionWithControlOutputs, (const TF_Graph *fn_body,
    const char *fn_name, unsigned char append_hash_to_fn_name, int num_opers, const TF_Operation
    *const *opers, int ninputs, const TF_Output *inputs, int noutputs, const TF_Output *outputs,
    const char *const *output_names, int ncontrol_outputs, const TF_Operation *const
    *control_outputs, const char *const *control_output_names, const TF_FunctionOptions *opts, const
    char *description, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_FunctionToFunctionDef, (TF_Function *func, TF_Buffer *output_func_def,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Function *, TF_FunctionImportFunctionDef, (const void *proto, size_t
    proto_len, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_FunctionSetAttrValueProto, (TF_Function *func, const char *attr_name,
    const void *proto, size_t proto_len, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_FunctionGetAttrValueProto, (TF_Function *func, const char *attr_name,
    TF_Buffer *output_attr_value, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, unsigned char, TF_TryEvaluateConstant, (TF_Graph *graph, TF_Output output,
    TF_Tensor **result, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SessionPRunSetup, (TF_Session *session, const TF_Output *inputs, int
    ninputs, const TF_Output *outputs, int noutputs, const TF_Operation *const *target_opers, int
    ntargets, const char **handle, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SessionPRun, (TF_Session *session, const char *handle, const TF_Output
    *inputs, TF_Tensor *const *input_values, int ninputs, const TF_Output *outputs, TF_Tensor
    **output_values, int noutputs, const TF_Operation *const *target_opers, int ntargets, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, TF_DeprecatedSession *, TF_NewDeprecatedSession, (const TF_SessionOptions
    *options, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_CloseDeprecatedSession, (TF_DeprecatedSession *session, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_DeleteDeprecatedSession, (TF_DeprecatedSession *session, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_Reset, (const TF_SessionOptions *opt, const char **containers, int
    ncontainers, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_ExtendGraph, (TF_DeprecatedSession *session, const void *proto, size_t
    proto_len, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_Run, (TF_DeprecatedSession *session, const TF_Buffer *run_options, const
    char **input_names, TF_Tensor **inputs, int ninputs, const char **output_names, TF_Tensor
    **outputs, int noutputs, const char **target_oper_names, int ntargets, TF_Buffer *run_metadata,
    TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_PRunSetup, (TF_DeprecatedSession *session, const char **input_names, int
    ninputs, const char **output_names, int noutputs, const char **target_oper_names, int ntargets,
    const char **handle, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_PRun, (TF_DeprecatedSession *session, const char *handle, const char
    **input_names, TF_Tensor **inputs, int ninputs, const char **output_names, TF_Tensor **outputs,
    int noutputs, const char **target_oper_names, int ntargets, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_DeviceList *, TF_SessionListDevices, (TF_Session *session, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, TF_DeviceList *, TF_DeprecatedSessionListDevices, (TF_DeprecatedSession
    *session, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, const char *, TF_DeviceListName, (const TF_DeviceList *list, int index,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, const char *, TF_DeviceListType, (const TF_DeviceList *list, int index,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, int64_t, TF_DeviceListMemoryBytes, (const TF_DeviceList *list, int index,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, uint64_t, TF_DeviceListIncarnation, (const TF_DeviceList *list, int index,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Library *, TF_LoadLibrary, (const char *library_filename, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, TF_ApiDefMap *, TF_NewApiDefMap, (TF_Buffer *op_list_buffer, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_ApiDefMapPut, (TF_ApiDefMap *api_def_map, const char *text, size_t
    text_len, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Buffer *, TF_ApiDefMapGet, (TF_ApiDefMap *api_def_map, const char *name,
    size_t name_len, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Buffer *, TF_GetAllRegisteredKernels, (TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_Buffer *, TF_GetRegisteredKernelsForOp, (const char *name, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_UpdateEdge, (TF_Graph *graph, TF_Output new_src, TF_Input dst, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, TF_Server *, TF_NewServer, (const void *proto, size_t proto_len, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_ServerStart, (TF_Server *server, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_ServerStop, (TF_Server *server, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_ServerJoin, (TF_Server *server, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_RegisterFilesystemPlugin, (const char *plugin_filename, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SetAttr, (TF_Graph *graph, TF_Operation *op, const char *attr_name,
    TF_Buffer *attr_value_proto, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_ClearAttr, (TF_Graph *graph, TF_Operation *op, const char *attr_name,
    TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_ExtendSession, (TF_Session *session, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_SetHandleShapeAndType, (TF_Graph *graph, TF_Output output, const void
    *proto, size_t proto_len, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TF_AddWhileInputHack, (TF_Graph *graph, TF_Output new_src, TF_Operation *dst,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_DeviceList *, TFE_ContextListDevices, (TFE_Context *ctx, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_ContextSetServerDef, (TFE_Context *ctx, int keep_alive_secs, const void
    *proto, size_t proto_len, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, int64_t, TFE_TensorHandleNumElements, (TFE_TensorHandle *h, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, TFE_TensorHandle *, TFE_TensorHandleCopyToDevice, (TFE_TensorHandle *h,
    TFE_Context *ctx, const char *device_name, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TFE_TensorDebugInfo *, TFE_TensorHandleTensorDebugInfo, (TFE_TensorHandle *h,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, const char *, TFE_OpGetName, (const TFE_Op *op, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TFE_Context *, TFE_OpGetContext, (const TFE_Op *op, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_OpSetDevice, (TFE_Op *op, const char *device_name, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, const char *, TFE_OpGetDevice, (const TFE_Op *op, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, int, TFE_OpGetFlatInputCount, (const TFE_Op *op, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TFE_TensorHandle *, TFE_OpGetFlatInput, (const TFE_Op *op, int index,
    TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_AttrType, TFE_OpGetAttrType, (TFE_Op *op, const char *attr_name, unsigned
    char *is_list, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, TF_AttrType, TFE_OpNameGetAttrType, (TFE_Context *ctx, const char
    *op_or_function_name, const char *attr_name, unsigned char *is_list, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_OpSetAttrShape, (TFE_Op *op, const char *attr_name, const int64_t *dims,
    int num_dims, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_OpSetAttrTensor, (TFE_Op *op, const char *attr_name, TF_Tensor *tensor,
    TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_OpSetAttrShapeList, (TFE_Op *op, const char *attr_name, const int64_t
    **dims, const int *num_dims, int num_values, TF_Status *status))
RN_LIBTF_FUNCTION(FAILS, int, TFE_OpGetInputLength, (TFE_Op *op, const char *input_name, TF_Status
    *status))
RN_LIBTF_FUNCTION(FAILS, int, TFE_OpGetOutputLength, (TFE_Op *op, const char *output_name, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_ContextAddFunctionDef, (TFE_Context *ctx, const char
    *serialized_function_def, size_t size, TF_Status *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_ContextAddFunction, (TFE_Context *ctx, TF_Function *function, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_ContextRemoveFunction, (TFE_Context *ctx, const char *name, TF_Status
    *status))
RN_LIBTF_PROCEDURE(FAILS, TFE_ContextExportRunMetadata, (TFE_Context *ctx, TF_Buffer *buf, TF_Status
    *status))

/* These have no status, so the call that uses their handle fails in their name. */
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsSetDefaultDevice, (TF_ImportGraphDefOptions *handle,
    const char *device))
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsSetUniquifyNames, (TF_ImportGraphDefOptions *handle,
    unsigned char uniquify_names))
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsSetUniquifyPrefix, (TF_ImportGraphDefOptions
    *handle, unsigned char uniquify_prefix))
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsAddInputMapping, (TF_ImportGraphDefOptions *handle,
    const char *src_name, int src_index, TF_Output dst))
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsRemapControlDependency, (TF_ImportGraphDefOptions
    *handle, const char *src_name, TF_Operation *dst))
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsAddControlDependency, (TF_ImportGraphDefOptions
    *handle, TF_Operation *oper))
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsAddReturnOutput, (TF_ImportGraphDefOptions *handle,
    const char *oper_name, int index))
RN_LIBTF_PROCEDURE(SPOILS, TF_ImportGraphDefOptionsAddReturnOperation, (TF_ImportGraphDefOptions
    *handle, const char *oper_name))
RN_LIBTF_PROCEDURE(SPOILS, TFE_OpSetAttrFunction, (TFE_Op *handle, const char *attr_name, const TFE_Op
    *value))
RN_LIBTF_PROCEDURE(SPOILS, TFE_OpSetAttrFunctionName, (TFE_Op *handle, const char *attr_name, const
    char *data, size_t length))
RN_LIBTF_PROCEDURE(SPOILS, TFE_OpSetAttrStringList, (TFE_Op *handle, const char *attr_name, const void
    *const *values, const size_t *lengths, int num_values))
RN_LIBTF_PROCEDURE(SPOILS, TFE_OpSetAttrFloatList, (TFE_Op *handle, const char *attr_name, const float
    *values, int num_values))
RN_LIBTF_PROCEDURE(SPOILS, TFE_OpSetAttrBoolList, (TFE_Op *handle, const char *attr_name, const
    unsigned char *values, int num_values))
RN_LIBTF_PROCEDURE(SPOILS, TFE_OpSetAttrTypeList, (TFE_Op *handle, const char *attr_name, const
    TF_DataType *values, int num_values))
RN_LIBTF_PROCEDURE(SPOILS, TFE_OpSetAttrFunctionList, (TFE_Op *handle, const char *attr_name, const
    TFE_Op **value, int num_values))

/* These are only hints, or work on what only a call that fails could have made or finished. */
RN_LIBTF_PROCEDURE(IS_QUIET, TF_ForEachPayload, (const TF_Status *s, TSL_PayloadVisitor visitor, void
    *capture))
RN_LIBTF_FUNCTION(IS_QUIET, TF_OperationDescription *, TF_NewOperationLocked, (TF_Graph *graph, const
    char *op_type, const char *oper_name))
RN_LIBTF_FUNCTION(IS_QUIET, TF_OperationDescription *, TF_NewOperation, (TF_Graph *graph, const char
    *op_type, const char *oper_name))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetDevice, (TF_OperationDescription *desc, const char *device))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_AddInput, (TF_OperationDescription *desc, TF_Output input))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_AddInputList, (TF_OperationDescription *desc, const TF_Output *inputs,
    int num_inputs))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_AddControlInput, (TF_OperationDescription *desc, TF_Operation *input))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_ColocateWith, (TF_OperationDescription *desc, TF_Operation *op))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrString, (TF_OperationDescription *desc, const char *attr_name,
    const void *value, size_t length))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrStringList, (TF_OperationDescription *desc, const char
    *attr_name, const void *const *values, const size_t *lengths, int num_values))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrInt, (TF_OperationDescription *desc, const char *attr_name,
    int64_t value))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrIntList, (TF_OperationDescription *desc, const char *attr_name,
    const int64_t *values, int num_values))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrFloat, (TF_OperationDescription *desc, const char *attr_name,
    float value))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrFloatList, (TF_OperationDescription *desc, const char
    *attr_name, const float *values, int num_values))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrBool, (TF_OperationDescription *desc, const char *attr_name,
    unsigned char value))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrBoolList, (TF_OperationDescription *desc, const char *attr_name,
    const unsigned char *values, int num_values))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrType, (TF_OperationDescription *desc, const char *attr_name,
    TF_DataType value))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrTypeList, (TF_OperationDescription *desc, const char *attr_name,
    const TF_DataType *values, int num_values))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrPlaceholder, (TF_OperationDescription *desc, const char
    *attr_name, const char *placeholder))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrFuncName, (TF_OperationDescription *desc, const char *attr_name,
    const char *value, size_t length))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrShape, (TF_OperationDescription *desc, const char *attr_name,
    const int64_t *dims, int num_dims))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_SetAttrShapeList, (TF_OperationDescription *desc, const char
    *attr_name, const int64_t *const *dims, const int *num_dims, int num_shapes))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_DeleteImportGraphDefResults, (TF_ImportGraphDefResults *results))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_AbortWhile, (const TF_WhileParams *params))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_DeleteFunction, (TF_Function *func))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_DeletePRunHandle, (const char *handle))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_DeleteDeviceList, (TF_DeviceList *list))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_DeleteLibraryHandle, (TF_Library *lib_handle))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_DeleteApiDefMap, (TF_ApiDefMap *apimap))
RN_LIBTF_PROCEDURE(IS_QUIET, TF_DeleteServer, (TF_Server *server))
RN_LIBTF_PROCEDURE(IS_QUIET, TFE_ContextOptionsSetAsync, (TFE_ContextOptions *options, unsigned char
    enable))
RN_LIBTF_PROCEDURE(IS_QUIET, TFE_ContextOptionsSetDevicePlacementPolicy, (TFE_ContextOptions *options,
    TFE_ContextDevicePlacementPolicy policy))
RN_LIBTF_PROCEDURE(IS_QUIET, TFE_ContextClearCaches, (TFE_Context *ctx))
RN_LIBTF_PROCEDURE(IS_QUIET, TFE_ContextSetThreadLocalDevicePlacementPolicy, (TFE_Context *ctx,
    TFE_ContextDevicePlacementPolicy policy))
RN_LIBTF_PROCEDURE(IS_QUIET, TFE_DeleteTensorDebugInfo, (TFE_TensorDebugInfo *debug_info))
RN_LIBTF_PROCEDURE(IS_QUIET, TFE_ContextStartStep, (TFE_Context *ctx))
RN_LIBTF_PROCEDURE(IS_QUIET, TFE_ContextEndStep, (TFE_Context *ctx))

/* These have no way to fail, so they give zero and name themselves on stderr. */
RN_LIBTF_PROCEDURE(WARNS, TF_SetPayload, (TF_Status *s, const char *key, const char *value))
RN_LIBTF_PROCEDURE(WARNS, TF_SetStatusFromIOError, (TF_Status *s, int error_code, const char *context))
RN_LIBTF_PROCEDURE(WARNS, TF_SetShape, (TF_Tensor *tensor, const int64_t *dims, int num_dims))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationNumInputs, (TF_Operation *oper))
RN_LIBTF_FUNCTION(WARNS, TF_DataType, TF_OperationInputType, (TF_Input oper_in))
RN_LIBTF_FUNCTION(WARNS, TF_Output, TF_OperationInput, (TF_Input oper_in))
RN_LIBTF_PROCEDURE(WARNS, TF_OperationAllInputs, (TF_Operation *oper, TF_Output *inputs, int
    max_inputs))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationOutputNumConsumers, (TF_Output oper_out))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationOutputConsumers, (TF_Output oper_out, TF_Input *consumers,
    int max_consumers))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationNumControlInputs, (TF_Operation *oper))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationGetControlInputs, (TF_Operation *oper, TF_Operation
    **control_inputs, int max_control_inputs))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationNumControlOutputs, (TF_Operation *oper))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationGetControlOutputs, (TF_Operation *oper, TF_Operation
    **control_outputs, int max_control_outputs))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationGetNumAttrs, (TF_Operation *oper))
RN_LIBTF_FUNCTION(WARNS, int, TF_OperationGetAttrNameLength, (TF_Operation *oper, int i))
RN_LIBTF_FUNCTION(WARNS, int, TF_ImportGraphDefOptionsNumReturnOutputs, (const TF_ImportGraphDefOptions
    *opts))
RN_LIBTF_FUNCTION(WARNS, int, TF_ImportGraphDefOptionsNumReturnOperations, (const
    TF_ImportGraphDefOptions *opts))
RN_LIBTF_PROCEDURE(WARNS, TF_ImportGraphDefResultsReturnOutputs, (TF_ImportGraphDefResults *results,
    int *num_outputs, TF_Output **outputs))
RN_LIBTF_PROCEDURE(WARNS, TF_ImportGraphDefResultsReturnOperations, (TF_ImportGraphDefResults *results,
    int *num_opers, TF_Operation ***opers))
RN_LIBTF_PROCEDURE(WARNS, TF_ImportGraphDefResultsMissingUnusedInputMappings, (TF_ImportGraphDefResults
    *results, int *num_missing_unused_input_mappings, const char ***src_names, int **src_indexes))
RN_LIBTF_FUNCTION(WARNS, int, TF_GraphNumFunctions, (TF_Graph *g))
RN_LIBTF_FUNCTION(WARNS, const char *, TF_FunctionName, (TF_Function *func))
RN_LIBTF_FUNCTION(WARNS, int, TF_DeviceListCount, (const TF_DeviceList *list))
RN_LIBTF_FUNCTION(WARNS, TF_Buffer, TF_GetOpList, (TF_Library *lib_handle))
RN_LIBTF_FUNCTION(WARNS, TF_Buffer *, TF_GetAllOpList, (void))
RN_LIBTF_FUNCTION(WARNS, const char *, TF_ServerTarget, (TF_Server *server))
RN_LIBTF_PROCEDURE(WARNS, TF_RegisterLogListener, (void (*listener)(const char *)))
RN_LIBTF_PROCEDURE(WARNS, TF_AddOperationControlInput, (TF_Graph *graph, TF_Operation *op, TF_Operation
    *input))
RN_LIBTF_PROCEDURE(WARNS, TF_SetFullType, (TF_Graph *graph, TF_Operation *op, const TF_Buffer
    *full_type_proto))
RN_LIBTF_PROCEDURE(WARNS, TF_SetRequestedDevice, (TF_Graph *graph, TF_Operation *op, const char
    *device))
RN_LIBTF_PROCEDURE(WARNS, TF_RemoveAllControlInputs, (TF_Graph *graph, TF_Operation *op))
RN_LIBTF_PROCEDURE(WARNS, TF_SetRequireShapeInferenceFns, (TF_Graph *graph, bool require))
RN_LIBTF_FUNCTION(WARNS, TF_Buffer *, TF_GetHandleShapeAndType, (TF_Graph *graph, TF_Output output))
RN_LIBTF_FUNCTION(WARNS, TFE_ContextDevicePlacementPolicy, TFE_ContextGetDevicePlacementPolicy,
    (TFE_Context *ctx))
RN_LIBTF_FUNCTION(WARNS, int, TFE_TensorDebugInfoOnDeviceNumDims, (TFE_TensorDebugInfo *debug_info))
RN_LIBTF_FUNCTION(WARNS, int64_t, TFE_TensorDebugInfoOnDeviceDim, (TFE_TensorDebugInfo *debug_info, int
    dim_index))
RN_LIBTF_FUNCTION(WARNS, unsigned char, TFE_ContextHasFunction, (TFE_Context *ctx, const char *name))
RN_LIBTF_PROCEDURE(WARNS, TFE_ContextEnableRunMetadata, (TFE_Context *ctx))
RN_LIBTF_PROCEDURE(WARNS, TFE_ContextDisableRunMetadata, (TFE_Context *ctx))
/* clang-format on */
