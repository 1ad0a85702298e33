/* Keeps the tensor cores busy with FP16 products into FP32 accumulators, from registers and shared memory alone.
 * wgmma and mma.sync lay out A and the accumulators alike, so only the inner loop differs. On Hopper mma.sync reaches
 * about two thirds of the rate. */
#include "kernels/report.cuh"
#include "kernels/tensor.h"

#if __CUDA_ARCH__ >= 750

enum { TENSOR_TILES = TENSOR_N / 8 };

static __device__ uint32_t tensor_pack(int low, int high) {
    uint32_t pair;
    asm("{ .reg .f16 l, h; cvt.rn.f16.s32 l, %1; cvt.rn.f16.s32 h, %2; mov.b32 %0, {l, h}; }"
        : "=r"(pair)
        : "r"(low), "r"(high));
    return pair;
}

#define TILE(n) "+f"(d[n][0]), "+f"(d[n][1]), "+f"(d[n][2]), "+f"(d[n][3])

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

static __device__ __forceinline__ void tensor_multiply(float (*d)[4], const uint32_t *a, const uint32_t *b,
                                                       uint32_t iterations) {
    /* In units of 16 bytes: the address, the distance between core matrices along K, and that along N. */
    uint64_t descriptor = (__cvta_generic_to_shared(b) & 0x3ffff) >> 4 | 8ULL << 16 | 16ULL << 32;
#pragma unroll 1
    for (uint32_t i = 0; i < iterations; i++) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int product = 0; product < TENSOR_PRODUCTS; product++)
            asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
                         "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
                         "%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,"
                         "%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, "
                         "{%64,%65,%66,%67}, %68, 1, 1, 1, 0;"
                         : TILE(0), TILE(1), TILE(2), TILE(3), TILE(4), TILE(5), TILE(6), TILE(7), TILE(8), TILE(9),
                           TILE(10), TILE(11), TILE(12), TILE(13), TILE(14), TILE(15)
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor));
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    /* The compiler does not know that the accumulators change until the wait, and must not read them earlier. */
#pragma unroll
    for (int tile = 0; tile < TENSOR_TILES; tile++)
        asm volatile("" : TILE(tile)::"memory");
}

#else

static __device__ __forceinline__ void tensor_multiply(float (*d)[4], const uint32_t *a, const uint32_t *b,
                                                       uint32_t iterations) {
    uint32_t fragment[TENSOR_TILES][2];
#pragma unroll
    for (int i = 0; i < 2 * TENSOR_TILES; i++)
        fragment[i / 2][i % 2] = b[32 * i + threadIdx.x % 32];
    for (uint32_t i = 0; i < iterations * TENSOR_PRODUCTS; i++) {
#pragma unroll
        for (int tile = 0; tile < TENSOR_TILES; tile++) {
#if __CUDA_ARCH__ >= 800
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                         "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                         : TILE(tile)
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(fragment[tile][0]), "r"(fragment[tile][1]));
#else
            for (int half = 0; half < 2; half++)
                asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                             "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                             : TILE(tile)
                             : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(fragment[tile][half]));
#endif
        }
    }
}

#endif

KERNEL __launch_bounds__(TENSOR_THREADS, 1) tensor(struct kernel_header header) {
    /* B as 8 x 8 core matrices of 32 words, two along K for each tile of 8 columns. */
    __shared__ __align__(128) uint32_t b[TENSOR_N * TENSOR_K / 2];
    for (uint32_t word = threadIdx.x; word < TENSOR_N * TENSOR_K / 2; word += TENSOR_THREADS) {
        uint32_t column = word / 64 * 8 + word % 32 / 4, k = word / 32 % 2 * 8 + word % 4 * 2;
        b[word] = tensor_pack(tensor_b(header.seed, k, column), tensor_b(header.seed, k + 1, column));
    }

    uint32_t first_row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, first_column = threadIdx.x % 4 * 2;
    uint32_t a[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t row = first_row + i % 2 * 8, k = first_column + i / 2 * 8;
        a[i] = tensor_pack(tensor_a(header.seed, row, k), tensor_a(header.seed, row, k + 1));
    }
    float d[TENSOR_TILES][4] = {};
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    struct block_report report = report_start();
    __syncthreads();
    tensor_multiply(d, a, b, header.iterations);
    report_stop(&report);

    uint32_t checksum = 0;
#pragma unroll
    for (uint32_t i = 0; i < 4 * TENSOR_TILES; i++)
        checksum += tensor_term(first_row + i % 4 / 2 * 8, i / 4 * 8 + first_column + i % 2, d[i / 4][i % 4]);
    report_send(header, report, block_sum(checksum));
}

#endif
