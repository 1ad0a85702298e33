/* Keeps every FP32 or FP64 lane of an SM busy from registers. A short loop body would spoil the number, since loop
 * instructions take issue slots. */
#include "kernels/fma.h"
#include "kernels/report.cuh"

COMPUTE_KERNEL(fma_fp32, fma_thread_fp32)
COMPUTE_KERNEL(fma_fp64, fma_thread_fp64)
