#include "tensors.h"
#include "tf_api.h"

#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { PREFIX = 4, ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

struct ms_tensorflow ms_tf;

/* Returns aligned memory inside `*block`, which is what to free. */
static void *allocate(size_t size, void **block) {
    size_t alignment = size >= 2 * HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    *block = size > SIZE_MAX - alignment ? NULL : malloc(size + alignment);
    if (!*block) return NULL;
    char *data = (char *)*block + (alignment - (uintptr_t)*block % alignment) % alignment;
#ifdef MADV_HUGEPAGE
    if (alignment == HUGE_PAGE) madvise(data, size, MADV_HUGEPAGE);
#endif
    return data;
}

static void free_nothing(void *data, size_t size, void *block) {}

static void free_numbers(void *data, size_t size, void *block) { free(block); }

/* Runs when the last user lets go, which may be a lookup table long after TF_DeleteTensor. */
static void free_strings(void *data, size_t size, void *block) {
    TF_TString *strings = data;
    for (size_t i = 0; i < size / sizeof *strings; i++) ms_tf.TF_StringDealloc(&strings[i]);
    free(block);
}

TF_Tensor *ms_copy_numbers(TF_DataType dtype, const int64_t *shape, int rank, const void *data, size_t size) {
    void *block, *copy = allocate(size, &block);
    if (!copy) return NULL;
    if (size) memcpy(copy, data, size);
    return ms_tf.TF_NewTensor(dtype, shape, rank, copy, size, free_numbers, block);
}

TF_Tensor *ms_borrow_numbers(TF_DataType dtype, const int64_t *shape, int rank, void *data, size_t size) {
    return ms_tf.TF_NewTensor(dtype, shape, rank, data, size, free_nothing, NULL);
}

/* Copies every string: ops pass a view on to their outputs and tables, where it would dangle. */
TF_Tensor *ms_pack_strings(const int64_t *shape, int rank, size_t count, const uint8_t *wire, size_t size,
                           int *cut) {
    *cut = count > size / PREFIX;
    if (*cut || count > SIZE_MAX / sizeof(TF_TString)) return NULL;
    void *block;
    TF_TString *strings = allocate(count * sizeof *strings, &block);
    if (!strings) return NULL;
    for (size_t i = 0; i < count; i++) {
        uint32_t length = 0;
        if (size >= PREFIX) memcpy(&length, wire, PREFIX);
        if (size < PREFIX || length > size - PREFIX) {
            free_strings(strings, i * sizeof *strings, block);
            *cut = 1;
            return NULL;
        }
        ms_tf.TF_StringInit(&strings[i]);
        ms_tf.TF_StringCopy(&strings[i], (const char *)wire + PREFIX, length);
        wire += PREFIX + (size_t)length;
        size -= PREFIX + (size_t)length;
    }
    return ms_tf.TF_NewTensor(TF_STRING, shape, rank, strings, count * sizeof *strings, free_strings, block);
}

int ms_read_shape(const TF_Tensor *tensor, int64_t *shape, int room) {
    int rank = ms_tf.TF_NumDims(tensor);
    for (int i = 0; i < rank && i < room; i++) shape[i] = ms_tf.TF_Dim(tensor, i);
    return rank;
}

void ms_read_numbers(const TF_Tensor *tensor, void *data, size_t size) {
    size_t held = ms_tf.TF_TensorByteSize(tensor);
    if (size && held) memcpy(data, ms_tf.TF_TensorData(tensor), size < held ? size : held);
}

int64_t ms_measure_strings(const TF_Tensor *tensor) {
    const TF_TString *strings = ms_tf.TF_TensorData(tensor);
    int64_t count = ms_tf.TF_TensorElementCount(tensor), size = 0;
    for (int64_t i = 0; i < count; i++) {
        size_t length = ms_tf.TF_StringGetSize(&strings[i]);
        if (length > UINT32_MAX) return -1;
        size += PREFIX + (int64_t)length;
    }
    return size;
}

void ms_unpack_strings(const TF_Tensor *tensor, uint8_t *wire) {
    const TF_TString *strings = ms_tf.TF_TensorData(tensor);
    int64_t count = ms_tf.TF_TensorElementCount(tensor);
    for (int64_t i = 0; i < count; i++) {
        uint32_t length = (uint32_t)ms_tf.TF_StringGetSize(&strings[i]);
        memcpy(wire, &length, PREFIX);
        if (length) memcpy(wire + PREFIX, ms_tf.TF_StringGetDataPointer(&strings[i]), length);
        wire += PREFIX + (size_t)length;
    }
}

void ms_delete_tensors(TF_Tensor **tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tensors[i]) ms_tf.TF_DeleteTensor(tensors[i]);
}
