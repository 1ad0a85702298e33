/* Reads the three device clocks around a chain of warp reductions. %globaltimer may tick only once a microsecond, so
 * both ends of the span wait for a tick; otherwise the step would show as an error in the frequency. */
#include "kernels/clock.h"
#include "kernels/report.cuh"

/* Returns the size of the tick, or 0 if the timer stands still. */
static __device__ uint32_t clock_await_tick(void) {
    uint64_t before = timer_nsec(), now = before;
    for (int tries = 0; now == before && tries < 1 << 16; tries++)
        now = timer_nsec();
    return (uint32_t)(now - before);
}

/* detail: the advance of clock(). */
KERNEL clock_span(struct kernel_header header) {
    uint32_t value = header.seed + threadIdx.x, sum = 0;
    clock_await_tick();
    struct block_report report = report_start();
    uint32_t first = (uint32_t)clock();
    for (uint32_t i = 0; i < header.iterations; i++) {
        sum = warp_sum(value);
        value += sum / 32;
    }
    clock_await_tick();
    report.detail = (uint32_t)clock() - first;
    report_stop(&report);
    report_send(header, report, sum);
}

/* detail: the smallest tick seen. */
KERNEL clock_step(struct kernel_header header) {
    struct block_report report = report_start();
    report.detail = UINT32_MAX;
    for (uint32_t i = 0; i < header.iterations; i++)
        report.detail = min(report.detail, clock_await_tick());
    report_stop(&report);
    report_send(header, report, 0);
}
