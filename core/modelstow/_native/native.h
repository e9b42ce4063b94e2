/* What Python calls through cffi, without the GIL. cffi reads this file too. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* methods.c: adds the functions that handle Python objects to a module. */
int ms_add_methods(const char *module_name);

/* strings.c: steps over up to `count` strings and returns how many it passed. `*end` is the offset
   after them, and lies beyond `size` when the last one is cut. `offsets`, unless NULL, gets the
   offset of each one's length prefix. */
size_t ms_walk_strings(const uint8_t *wire, size_t size, size_t count, uint64_t *offsets, uint64_t *end);

/* quantize.c: `width` is the bytes in a code. No pointer needs to be aligned. */
void ms_dequantize(const void *codes, int width, size_t count, double scale, double min, void *values);
void ms_widen_halves(const void *halves, size_t count, void *values);
/* Gives the least and greatest value. One of them is NaN if any value is. */
void ms_find_range(const void *values, size_t count, float range[2]);
/* These two return the largest error that they made in a finite value. */
float ms_quantize(const void *values, size_t count, double scale, double min, double max, int width,
                  void *codes);
float ms_narrow_to_halves(const void *values, size_t count, void *halves);

/* json.c: gives the deepest nesting, and an upper bound on the number of values. If the text is valid by the
   strict grammar, and the top level has an object or a list under `key`, `start` and `stop` are its offsets.
   Otherwise both are 0. */
typedef struct {
    size_t depth, values, start, stop;
} ms_json_survey;
ms_json_survey ms_survey_json(const char *utf8, size_t size, const char *key);

/* mapping.c: maps a file read-only over pages that the caller owns. Returns 0 or an errno. */
int ms_map_file(void *address, size_t size, int descriptor);
