#pragma once

#include "kernels/shared.h"

/* Lane n starts from seed + n. Each iteration replaces a lane's value by the warp's sum / 32 + the old value, which
 * adds the same amount in every lane. The checksum is the last sum. */
KERNEL_INLINE uint32_t clock_checksum(uint32_t seed, uint32_t iterations) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < iterations; i++) {
        sum = 32 * seed + 31 * 32 / 2;
        seed += sum / 32;
    }
    return sum;
}

/* Whether the 32-bit counter, which wraps every two seconds, moved as far as the 64-bit one. The two are read a few
 * instructions apart, which under a debugger or a sanitizer is thousands of cycles. */
KERNEL_INLINE int clock_counters_agree(uint32_t cycles32, uint64_t cycles64) {
    const uint32_t slack = 4096 + (uint32_t)cycles64 / 16;
    return cycles32 != 0 && cycles64 != 0 && cycles32 - (uint32_t)cycles64 + slack <= 2 * slack;
}
