/* Sizes up JSON text before a parser builds objects for it. */
#include "native.h"

void ms_measure_json(const char *utf8, size_t size, size_t *depth, size_t *values) {
    size_t open = 0, deepest = 0, count = 1;
    for (size_t i = 0; i < size; i++) {
        char c = utf8[i];
        if (c == '"') {
            for (i++; i < size && utf8[i] != '"'; i++)
                if (utf8[i] == '\\') i++;
        } else if (c == ',') {
            count++;
        } else if (c == '[' || c == '{') {
            count++;
            if (++open > deepest) deepest = open;
        } else if ((c == ']' || c == '}') && open) {
            open--;
        }
    }
    *depth = deepest;
    *values = count;
}
