#pragma once

#include <math.h>

#include "kernels/shared.h"

enum { FMA_PAIRS = 4, FMA_TURNS = 64, FMA_PER_ITERATION = 2 * FMA_PAIRS * FMA_TURNS };

/* One thread's work: FMA_PAIRS points go round an ellipse. The map keeps areas, so values stay bounded and an error in
 * any step lives on to the end, where a contracting x = a * x + b would forget it. IEEE 754 defines each step exactly,
 * so the host gets the same bits. */
#define FMA_DEFINE_THREAD(name, real, fused)                                          \
    KERNEL_INLINE uint32_t name(uint32_t seed, uint32_t input, uint32_t iterations) { \
        const real angle = (real)0.7390851332151607;                                  \
        real x[FMA_PAIRS], y[FMA_PAIRS];                                              \
        KERNEL_UNROLL                                                                 \
        for (uint32_t pair = 0; pair < FMA_PAIRS; pair++) {                           \
            x[pair] = (real)(random32(seed, input * FMA_PAIRS + pair) >> 8);          \
            y[pair] = 1;                                                              \
        }                                                                             \
        for (uint32_t i = 0; i < iterations; i++) {                                   \
            KERNEL_UNROLL                                                             \
            for (int step = 0; step < FMA_TURNS; step++) {                            \
                KERNEL_UNROLL                                                         \
                for (int pair = 0; pair < FMA_PAIRS; pair++)                          \
                    x[pair] = fused(y[pair], angle, x[pair]);                         \
                KERNEL_UNROLL                                                         \
                for (int pair = 0; pair < FMA_PAIRS; pair++)                          \
                    y[pair] = fused(x[pair], -angle, y[pair]);                        \
            }                                                                         \
        }                                                                             \
        uint32_t checksum = 0;                                                        \
        KERNEL_UNROLL                                                                 \
        for (int pair = 0; pair < FMA_PAIRS; pair++)                                  \
            checksum = fma_fold(fma_fold(checksum, x[pair]), y[pair]);                \
        return checksum;                                                              \
    }

KERNEL_INLINE uint32_t fma_fold(uint32_t checksum, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return hash32(hash32(checksum + (uint32_t)bits) + (uint32_t)(bits >> 32));
}

FMA_DEFINE_THREAD(fma_thread_fp32, float, fmaf)
FMA_DEFINE_THREAD(fma_thread_fp64, double, fma)
