#pragma once

#include "kernels/shared.h"

enum { VECTOR_ADD_THREADS = 1024, VECTOR_ADD_BLOCK_ELEMENTS = 4 * VECTOR_ADD_THREADS };

struct vector_add_arguments {
    uint64_t a, b, sum; /* 16-byte aligned floats */
    uint64_t count;
};
