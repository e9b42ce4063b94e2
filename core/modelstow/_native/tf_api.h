/* The functions of libtensorflow that we call. Python fills in the table when it opens the library.
   cffi reads this file too, and a test compiles it against the real headers in place of tf_types.h. */
#pragma once

struct ms_tensorflow {

    TF_Status *(*TF_NewStatus)(void);
    void (*TF_DeleteStatus)(TF_Status *);
    TF_Code (*TF_GetCode)(const TF_Status *);
    const char *(*TF_Message)(const TF_Status *);
    TF_Buffer *(*TF_NewBuffer)(void);
    void (*TF_DeleteBuffer)(TF_Buffer *);

    TF_Graph *(*TF_NewGraph)(void);
    void (*TF_DeleteGraph)(TF_Graph *);
    TF_ImportGraphDefOptions *(*TF_NewImportGraphDefOptions)(void);
    void (*TF_DeleteImportGraphDefOptions)(TF_ImportGraphDefOptions *);
    void (*TF_GraphImportGraphDef)(TF_Graph *, const TF_Buffer *, const TF_ImportGraphDefOptions *, TF_Status *);
    void (*TF_GraphGetOpDef)(TF_Graph *, const char *, TF_Buffer *, TF_Status *);
    TF_Operation *(*TF_GraphOperationByName)(TF_Graph *, const char *);
    int (*TF_OperationNumOutputs)(TF_Operation *);
    TF_DataType (*TF_OperationOutputType)(TF_Output);
    int (*TF_GraphGetTensorNumDims)(TF_Graph *, TF_Output, TF_Status *);
    void (*TF_GraphGetTensorShape)(TF_Graph *, TF_Output, int64_t *, int, TF_Status *);

    TF_SessionOptions *(*TF_NewSessionOptions)(void);
    void (*TF_DeleteSessionOptions)(TF_SessionOptions *);
    void (*TF_SetConfig)(TF_SessionOptions *, const void *, size_t, TF_Status *);
    TF_Session *(*TF_NewSession)(TF_Graph *, const TF_SessionOptions *, TF_Status *);
    void (*TF_CloseSession)(TF_Session *, TF_Status *);
    void (*TF_DeleteSession)(TF_Session *, TF_Status *);
    void (*TF_SessionRun)(TF_Session *, const TF_Buffer *, const TF_Output *, TF_Tensor *const *, int,
                          const TF_Output *, TF_Tensor **, int, const TF_Operation *const *, int, TF_Buffer *,
                          TF_Status *);

    TF_Tensor *(*TF_NewTensor)(TF_DataType, const int64_t *, int, void *, size_t,
                               void (*)(void *, size_t, void *), void *);
    void (*TF_DeleteTensor)(TF_Tensor *);
    TF_DataType (*TF_TensorType)(const TF_Tensor *);
    int (*TF_NumDims)(const TF_Tensor *);
    int64_t (*TF_Dim)(const TF_Tensor *, int);
    size_t (*TF_TensorByteSize)(const TF_Tensor *);
    int64_t (*TF_TensorElementCount)(const TF_Tensor *);
    void *(*TF_TensorData)(const TF_Tensor *);

    void (*TF_StringInit)(TF_TString *);
    void (*TF_StringCopy)(TF_TString *, const char *, size_t);
    const char *(*TF_StringGetDataPointer)(const TF_TString *);
    size_t (*TF_StringGetSize)(const TF_TString *);
    void (*TF_StringDealloc)(TF_TString *);
};

extern struct ms_tensorflow ms_tf;
