/* One thread follows a chain of loads, each of which needs the last. The loads bypass the L1, and the order is
 * scattered, so a line that an earlier chase left in the L2 is all that could spoil the memory figure. */
#include "kernels/latency.h"
#include "kernels/report.cuh"

KERNEL latency_link(struct kernel_header header, struct latency_arguments arguments) {
    struct block_report report = report_start();
    uint32_t *words = (uint32_t *)arguments.buffer;
    /* Whole lines are written: the L2 would have to complete a partial one from memory on the first load. */
    for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (uint64_t)arguments.nodes * LATENCY_NODE_WORDS;
         i += gridDim.x * blockDim.x)
        words[i] = lcg_next((uint32_t)(i / LATENCY_NODE_WORDS)) & (arguments.nodes - 1);
    report_stop(&report);
    report_send(header, report, 0);
}

KERNEL latency_chase(struct kernel_header header, struct latency_arguments arguments) {
    const uint32_t *words = (const uint32_t *)arguments.buffer;
    uint32_t mask = arguments.nodes - 1, node = header.seed & mask;
    struct block_report report = report_start();
    /* The mask turns a corrupted link into a wrong result instead of a stray access. */
    for (uint32_t i = 0; threadIdx.x == 0 && i < header.iterations; i++)
        node = __ldcg(words + (uint64_t)(node & mask) * LATENCY_NODE_WORDS);
    report_stop(&report);
    report_send(header, report, node);
}
