/* Moving values in and out of libtensorflow's tensors, without the GIL. cffi reads this file too.
   A function that makes a tensor returns NULL when memory runs out. */
#pragma once
#include "tf_types.h"

TF_Tensor *ms_copy_numbers(TF_DataType dtype, const int64_t *shape, int rank, const void *data, size_t size);
/* `data` must outlive every use of the tensor. Unless it is on a 64-byte boundary, it is copied. */
TF_Tensor *ms_borrow_numbers(TF_DataType dtype, const int64_t *shape, int rank, void *data, size_t size);
/* Also returns NULL, and sets `*cut`, unless `wire` holds `count` strings. */
TF_Tensor *ms_pack_strings(const int64_t *shape, int rank, size_t count, const uint8_t *wire, size_t size,
                           int *cut);

/* Gives up to `room` dimensions, and returns the rank. */
int ms_read_shape(const TF_Tensor *tensor, int64_t *shape, int room);
void ms_read_numbers(const TF_Tensor *tensor, void *data, size_t size);
/* The size of a string tensor's wire form, or -1 if an element is too long for it. */
int64_t ms_measure_strings(const TF_Tensor *tensor);
void ms_unpack_strings(const TF_Tensor *tensor, uint8_t *wire);

/* Skips NULLs. */
void ms_delete_tensors(TF_Tensor **tensors, size_t count);
