/* Streams two arrays in and one out, 16 bytes per thread. Arrays that fit the L2 measure the cache, not the memory. */
#include "kernels/report.cuh"
#include "kernels/vector_add.h"

KERNEL __launch_bounds__(VECTOR_ADD_THREADS)
    vector_add(struct kernel_header header, struct vector_add_arguments arguments) {
    const float *a = (const float *)arguments.a, *b = (const float *)arguments.b;
    float *sum = (float *)arguments.sum;
    uint64_t first = ((uint64_t)blockIdx.x * VECTOR_ADD_THREADS + threadIdx.x) * 4;
    bool reports = report_slot() >= 0;
    struct block_report report = {};
    if (reports)
        report = report_start();

    if (first + 4 <= arguments.count) {
        float4 x = __ldg((const float4 *)(a + first)), y = __ldg((const float4 *)(b + first));
        *(float4 *)(sum + first) = make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
    } else {
        for (uint64_t i = first; i < arguments.count; i++)
            sum[i] = a[i] + b[i];
    }

    if (reports) {
        report_stop(&report);
        report_send(header, report, 0);
    }
}
