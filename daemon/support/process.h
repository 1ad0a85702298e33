#pragma once

/* NaN where unknown. */
struct process_usage {
    double cpu_seconds, children_cpu_seconds, resident_bytes, virtual_bytes, open_fds, max_fds;
};

struct process_usage process_usage(void);
