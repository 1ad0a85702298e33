#pragma once

#include "kernels/shared.h"

/* Each block adds the product of an M x K and a K x N matrix to its accumulators, TENSOR_PRODUCTS times per iteration.
 * A warp owns 16 rows. */
enum {
    TENSOR_M = 128,
    TENSOR_N = 128,
    TENSOR_K = 16,
    TENSOR_THREADS = TENSOR_M / 16 * 32,
    TENSOR_PRODUCTS = 16,
    TENSOR_FLOPS_PER_ITERATION = 2 * TENSOR_M * TENSOR_N * TENSOR_K * TENSOR_PRODUCTS,
    /* Up to here every sum is an integer below 2^24, which FP32 holds exactly in any order of addition. */
    TENSOR_ITERATIONS_MAX = (1 << 24) / (4 * TENSOR_K * TENSOR_PRODUCTS) - 1,
};

/* 1 or 2. Never zero, which would leave the multipliers idle. Mixed signs draw more power, and the dip in the clock
 * that follows doubles the rate's variation between rounds. */
KERNEL_INLINE int tensor_element(uint32_t seed, uint32_t line, uint32_t k) {
    return 1 + (int)(random32(seed, line) >> k & 1);
}

KERNEL_INLINE int tensor_a(uint32_t seed, uint32_t row, uint32_t k) {
    return tensor_element(seed, row, k);
}

KERNEL_INLINE int tensor_b(uint32_t seed, uint32_t k, uint32_t column) {
    return tensor_element(seed, TENSOR_M + column, k);
}

KERNEL_INLINE uint32_t tensor_term(uint32_t row, uint32_t column, float value) {
    return random32(float_bits(value), row * TENSOR_N + column);
}

static inline uint32_t tensor_checksum(uint32_t seed, uint32_t iterations) {
    int16_t a[TENSOR_K], b[TENSOR_N][TENSOR_K];
    uint32_t checksum = 0;
    for (uint32_t column = 0; column < TENSOR_N; column++)
        for (uint32_t k = 0; k < TENSOR_K; k++)
            b[column][k] = (int16_t)tensor_b(seed, k, column);
    for (uint32_t row = 0; row < TENSOR_M; row++) {
        for (uint32_t k = 0; k < TENSOR_K; k++)
            a[k] = (int16_t)tensor_a(seed, row, k);
        for (uint32_t column = 0; column < TENSOR_N; column++) {
            int product = 0;
            for (uint32_t k = 0; k < TENSOR_K; k++)
                product += a[k] * b[column][k];
            checksum += tensor_term(row, column, (float)(product * (int)iterations * TENSOR_PRODUCTS));
        }
    }
    return checksum;
}
