/* Divides a stream of numbers by one divisor on every integer lane. The divisor comes from the seed: one known to the
 * compiler would turn the plain division into a multiplication too. */
#include "kernels/integer.h"
#include "kernels/report.cuh"

COMPUTE_KERNEL(integer_multiplier, integer_thread_multiplier)
COMPUTE_KERNEL(integer_plain, integer_thread_plain)
