/* One warp runs a chain in which each step needs the last, so its duration depends on the SM clock alone. Folding
 * steps together would spoil that, hence the volatile assembly and the constants hidden from the compiler. */
#include "kernels/busy_loop.h"
#include "kernels/report.cuh"

KERNEL busy_loop(struct kernel_header header) {
    uint32_t zero = threadIdx.y;
    uint32_t x = header.seed, multiplier = LCG_MULTIPLIER + zero, increment = LCG_INCREMENT + zero;
    struct block_report report = report_start();
    uint32_t before = (uint32_t)report.start_nsec;
#pragma unroll 1
    for (uint32_t i = 0; i < header.iterations; i++) {
#pragma unroll
        for (int step = 0; step < BUSY_LOOP_STEPS; step++)
            asm volatile("mad.lo.u32 %0, %0, %1, %2;" : "+r"(x) : "r"(multiplier), "r"(increment));
        uint32_t now = (uint32_t)timer_nsec();
        report.gap_nsec = max(report.gap_nsec, now - before);
        before = now;
    }
    report_stop(&report);
    report_send(header, report, x);
}
