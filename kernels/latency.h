#pragma once

#include "kernels/shared.h"

enum { LATENCY_NODE_WORDS = 32 }; /* one node per 128-byte cache line */

/* The first word of node n holds the number of the next node, lcg_next(n) modulo `nodes`. A chase starts at node
 * header.seed modulo `nodes`, and its checksum is the node it ends on. */
struct latency_arguments {
    uint64_t buffer;
    uint32_t nodes; /* a power of two */
    uint32_t unused;
};
