#pragma once

#include "kernels/shared.h"

enum { BUSY_LOOP_STEPS = 64 }; /* dependent multiply-adds per iteration */

KERNEL_INLINE uint32_t busy_loop_checksum(uint32_t seed, uint32_t iterations) {
    return lcg_skip(seed, (uint64_t)iterations * BUSY_LOOP_STEPS);
}
