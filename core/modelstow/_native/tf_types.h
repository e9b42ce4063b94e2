/* Stand-ins for the types of TensorFlow's C API, so that the extension builds without its headers.
   cffi reads this file too. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct TF_Graph TF_Graph;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_Operation TF_Operation;
typedef struct TF_Session TF_Session;
typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Status TF_Status;
typedef struct TF_Tensor TF_Tensor;

typedef enum TF_Code { TF_OK = 0 } TF_Code;
typedef enum TF_DataType { TF_STRING = 7 } TF_DataType;

typedef struct TF_Buffer {
    const void *data;
    size_t length;
    void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

typedef struct TF_Output {
    TF_Operation *oper;
    int index;
} TF_Output;

/* Its layout differs between releases, so only TF_String* functions look inside. */
typedef struct TF_TString {
    size_t opaque[3];
} TF_TString;
