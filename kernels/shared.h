/* What every kernel and the host agree on. Valid as C and as CUDA. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define KERNEL_INLINE static inline __host__ __device__
#define KERNEL_UNROLL _Pragma("unroll")
#else
#define KERNEL_INLINE static inline __attribute__((always_inline))
#define KERNEL_UNROLL
#endif

/* The first parameter of every kernel. A kernel that needs more takes one struct of its own as the second. */
struct kernel_header {
    uint64_t reports; /* device address of REPORT_SLOTS block reports, in pinned host memory */
    uint32_t iterations;
    uint32_t seed;
};

struct block_report {
    uint64_t start_nsec, end_nsec; /* %globaltimer */
    uint64_t cycles;               /* clock64() over the same span */
    uint32_t sm;                   /* %smid */
    uint32_t checksum;             /* sum over the block's threads */
    uint32_t gap_nsec;             /* longest pause between two timer reads; 0 if the kernel does not look */
    uint32_t detail;               /* the kernel's own */
};

/* A grid with more blocks than this reports its first block and its last ones, which bound its run time. */
enum { REPORT_SLOTS = 384 };

/* The compute kernels give their threads this many different inputs. The host repeats the work of each, so the
 * number is small; it is above one so that the compiler cannot move the work to the per-warp uniform datapath. */
enum { COMPUTE_INPUTS = 4, COMPUTE_THREADS = 1024 };

/* A bijection, so a change in any input bit changes the output. */
KERNEL_INLINE uint32_t hash32(uint32_t x) {
    x = (x ^ (x >> 16)) * 0x85ebca6bU;
    x = (x ^ (x >> 13)) * 0xc2b2ae35U;
    return x ^ (x >> 16);
}

KERNEL_INLINE uint32_t random32(uint32_t seed, uint32_t index) {
    return hash32(seed + index * 0x9e3779b9U);
}

/* A linear congruential step. It visits every value modulo any power of two. */
enum { LCG_MULTIPLIER = 1664525, LCG_INCREMENT = 1013904223 };

KERNEL_INLINE uint32_t lcg_next(uint32_t x) {
    return x * LCG_MULTIPLIER + LCG_INCREMENT;
}

/* The value after `steps` steps, in logarithmic time. */
KERNEL_INLINE uint32_t lcg_skip(uint32_t x, uint64_t steps) {
    for (uint32_t multiplier = LCG_MULTIPLIER, increment = LCG_INCREMENT; steps; steps >>= 1) {
        if (steps & 1)
            x = x * multiplier + increment;
        increment *= multiplier + 1;
        multiplier *= multiplier;
    }
    return x;
}

KERNEL_INLINE uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
