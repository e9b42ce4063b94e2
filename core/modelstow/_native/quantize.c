/* Quantization loops. Each is written once, without branches, for the compiler to vectorize.
   On x86 it is compiled a second time for AVX2, which is chosen at run time. */
#include "native.h"

#include <string.h>

#if defined(__GNUC__) && defined(__x86_64__) && !defined(MS_NO_AVX2)
#define LOOP static inline __attribute__((always_inline))
#define EXPORT(type, give, name, parameters, arguments)                                        \
    __attribute__((target("avx2"))) static type name##_avx2 parameters { give name arguments; } \
    type ms_##name parameters { give __builtin_cpu_supports("avx2") ? name##_avx2 arguments : name arguments; }
#else
#define LOOP static inline
#define EXPORT(type, give, name, parameters, arguments) type ms_##name parameters { give name arguments; }
#endif

enum { SIGN_OFF = 0x7fffffff, INFINITY_BITS = 0x7f800000 };

LOOP float as_float(int32_t bits) { float value; memcpy(&value, &bits, 4); return value; }
LOOP int32_t as_bits(float value) { int32_t bits; memcpy(&bits, &value, 4); return bits; }
LOOP int32_t load32(const void *array, size_t i) { int32_t x; memcpy(&x, (const char *)array + 4 * i, 4); return x; }
LOOP int32_t load16(const void *array, size_t i) { uint16_t x; memcpy(&x, (const char *)array + 2 * i, 2); return x; }
LOOP void store32(void *array, size_t i, int32_t x) { memcpy((char *)array + 4 * i, &x, 4); }
LOOP void store16(void *array, size_t i, uint16_t x) { memcpy((char *)array + 2 * i, &x, 2); }
LOOP int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }
LOOP int32_t choose(int32_t condition, int32_t yes, int32_t no) { return (yes & -condition) | (no & ~-condition); }

/* As TF.js does it: in double precision, then rounded to a float. */
LOOP float value_of(double code, double scale, double min) { return (float)(code * scale + min); }

LOOP void dequantize(const void *codes, int width, size_t count, double scale, double min, void *values) {
    if (width == 1)
        for (size_t i = 0; i < count; i++)
            store32(values, i, as_bits(value_of(((const uint8_t *)codes)[i], scale, min)));
    else
        for (size_t i = 0; i < count; i++) store32(values, i, as_bits(value_of(load16(codes, i), scale, min)));
}
EXPORT(void, , dequantize, (const void *codes, int width, size_t count, double scale, double min, void *values),
       (codes, width, count, scale, min, values))

/* The F16C instruction would change the bits of a signalling NaN; TF.js keeps them. */
LOOP int32_t widen(int32_t magnitude) {
    int32_t rebased = (magnitude << 13) + choose(magnitude >= 0x7c00, 224 << 23, 112 << 23);
    return choose(magnitude < 0x400, as_bits((float)magnitude * (1.0f / (1 << 24))), rebased);
}

LOOP void widen_halves(const void *halves, size_t count, void *values) {
    for (size_t i = 0; i < count; i++) {
        int32_t half = load16(halves, i);
        store32(values, i, widen(half & 0x7fff) | (int32_t)((uint32_t)(half & 0x8000) << 16));
    }
}
EXPORT(void, , widen_halves, (const void *halves, size_t count, void *values), (halves, count, values))

LOOP float narrow_to_halves(const void *values, size_t count, void *halves) {
    int32_t worst = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t bits = load32(values, i), magnitude = bits & SIGN_OFF;
        /* Adding 0.5 makes the FPU round at a subnormal half's last place. */
        int32_t subnormal = as_bits(as_float(magnitude) + 0.5f) - as_bits(0.5f);
        int32_t normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
        int32_t half = choose(magnitude < (113 << 23), subnormal, normal < 0x7c00 ? normal : 0x7c00);
        int32_t error = as_bits(as_float(widen(half)) - as_float(magnitude)) & SIGN_OFF;
        worst = larger(worst, choose(magnitude < INFINITY_BITS, error, 0));
        store16(halves, i, (uint16_t)(half | choose(magnitude > INFINITY_BITS, 0x200, 0) | ((bits >> 16) & 0x8000)));
    }
    return as_float(worst);
}
EXPORT(float, return, narrow_to_halves, (const void *values, size_t count, void *halves), (values, count, halves))

/* Maps float bits to integers of the same order, and back. */
LOOP int32_t ordered(int32_t bits) { return bits ^ ((bits >> 31) & SIGN_OFF); }

LOOP void find_range(const void *values, size_t count, float range[2]) {
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        int32_t key = ordered(load32(values, i));
        least = key < least ? key : least;
        greatest = larger(key, greatest);
    }
    range[0] = as_float(ordered(least));
    range[1] = as_float(ordered(greatest));
}
EXPORT(void, , find_range, (const void *values, size_t count, float range[2]), (values, count, range))

LOOP int32_t code_of(float value, double scale, double min, double max, int32_t *worst) {
    const double rounder = 6755399441055744.0; /* 1.5 * 2**52: a sum with it has no fraction, ties to even */
    double clipped = value > min ? value : min;
    clipped = clipped < max ? clipped : max;
    double code = ((clipped - min) / scale + rounder) - rounder;
    *worst = larger(*worst, as_bits(value_of(code, scale, min) - value) & SIGN_OFF);
    return (int32_t)code;
}

LOOP float quantize(const void *values, size_t count, double scale, double min, double max, int width, void *codes) {
    int32_t worst = 0;
    if (width == 1)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)codes)[i] = (uint8_t)code_of(as_float(load32(values, i)), scale, min, max, &worst);
    else
        for (size_t i = 0; i < count; i++)
            store16(codes, i, (uint16_t)code_of(as_float(load32(values, i)), scale, min, max, &worst));
    return as_float(worst);
}
EXPORT(float, return, quantize,
       (const void *values, size_t count, double scale, double min, double max, int width, void *codes),
       (values, count, scale, min, max, width, codes))
