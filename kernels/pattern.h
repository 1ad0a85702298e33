#pragma once

#include "kernels/shared.h"

/* pattern_fill writes pattern(header.seed). pattern_check counts the elements that differ from it, or, with `sum`
 * set, from pattern(header.seed) + pattern(second_seed). */
struct pattern_arguments {
    uint64_t buffer; /* 16-byte aligned floats */
    uint64_t count;
    uint32_t second_seed;
    uint32_t sum;
};

enum { PATTERN_EXPONENTS = 128 };

/* Always a normal float, so that a sum is the same on every processor. The exponent depends on the index alone: every
 * bit of a word takes both values, yet neither term of a sum is lost beside the other. */
KERNEL_INLINE float pattern_value(uint32_t seed, uint64_t index) {
    uint32_t exponent = 64 + (uint32_t)index % PATTERN_EXPONENTS;
    uint32_t bits = (random32(seed + (uint32_t)(index >> 32), (uint32_t)index) & 0x807fffffU) | exponent << 23;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KERNEL_INLINE float pattern_expected(uint32_t seed, struct pattern_arguments arguments, uint64_t index) {
    float value = pattern_value(seed, index);
    return arguments.sum ? value + pattern_value(arguments.second_seed, index) : value;
}
