#pragma once

#include "kernels/shared.h"

enum { INTEGER_PER_ITERATION = 64 }; /* divisions per thread */

/* Unsigned 32-bit division by an invariant divisor (Granlund and Montgomery, 1994). The exact multiplier has 33 bits;
 * this holds the low 32, and the quotient adds the top one back without overflowing. */
struct divider {
    uint32_t multiplier, first_shift, second_shift;
};

KERNEL_INLINE struct divider divider_make(uint32_t divisor) {
    uint32_t bits = 0;
    while (((uint64_t)1 << bits) < divisor)
        bits++;
    struct divider divider;
    divider.multiplier = (uint32_t)(((((uint64_t)1 << bits) - divisor) << 32) / divisor + 1);
    divider.first_shift = bits > 0;
    divider.second_shift = bits - divider.first_shift;
    return divider;
}

KERNEL_INLINE uint32_t divider_quotient(struct divider divider, uint32_t dividend) {
#ifdef __CUDA_ARCH__
    uint32_t high = __umulhi(divider.multiplier, dividend);
#else
    uint32_t high = (uint32_t)(((uint64_t)divider.multiplier * dividend) >> 32);
#endif
    return (high + ((dividend - high) >> divider.first_shift)) >> divider.second_shift;
}

/* From 2 to 24 bits long, so that quotients keep at least 8. */
KERNEL_INLINE uint32_t integer_divisor(uint32_t seed) {
    return (hash32(seed) | 0x80000000U) >> (8 + seed % 23);
}

KERNEL_INLINE uint32_t integer_thread(uint32_t seed, uint32_t input, uint32_t iterations, int by_multiplier) {
    uint32_t divisor = integer_divisor(seed), dividend = random32(seed, input + 1), sum = 0;
    struct divider divider = divider_make(divisor);
    for (uint32_t i = 0; i < iterations; i++) {
        KERNEL_UNROLL
        for (int step = 0; step < INTEGER_PER_ITERATION; step++) {
            dividend = lcg_next(dividend);
            sum += by_multiplier ? divider_quotient(divider, dividend) : dividend / divisor;
        }
    }
    return hash32(sum);
}

KERNEL_INLINE uint32_t integer_thread_multiplier(uint32_t seed, uint32_t input, uint32_t iterations) {
    return integer_thread(seed, input, iterations, 1);
}

KERNEL_INLINE uint32_t integer_thread_plain(uint32_t seed, uint32_t input, uint32_t iterations) {
    return integer_thread(seed, input, iterations, 0);
}
