/* Does no work, so all that is timed is the path to the GPU and back. */
#include "kernels/report.cuh"

KERNEL launch_empty(struct kernel_header header) {
    (void)header;
}

/* The least that can be verified: it hands back the seed. */
KERNEL launch_echo(struct kernel_header header) {
    struct block_report report = report_start();
    report_stop(&report);
    report_send(header, report, header.seed);
}
