/* Fills and checks buffers for the memory probes. The check recomputes each value from the seed and reads no input
 * buffer, so a corrupted input shows as a wrong output. */
#include "kernels/pattern.h"
#include "kernels/report.cuh"

KERNEL pattern_fill(struct kernel_header header, struct pattern_arguments arguments) {
    struct block_report report = report_start();
    float *buffer = (float *)arguments.buffer;
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < arguments.count; i += gridDim.x * blockDim.x)
        buffer[i] = pattern_value(header.seed, i);
    report_stop(&report);
    report_send(header, report, 0);
}

KERNEL pattern_check(struct kernel_header header, struct pattern_arguments arguments) {
    struct block_report report = report_start();
    const float *buffer = (const float *)arguments.buffer;
    uint32_t wrong = 0;
#pragma unroll 4
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < arguments.count; i += gridDim.x * blockDim.x)
        wrong += float_bits(buffer[i]) != float_bits(pattern_expected(header.seed, arguments, i));
    report_stop(&report);
    report_send(header, report, block_sum(wrong));
}
