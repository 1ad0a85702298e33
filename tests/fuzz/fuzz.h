/* What the fuzz targets share. A target aborts when the parser accepts something that it must not. */
#pragma once

#include <assert.h>

#include "daemon/support/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define INPUT(name, data, size) \
    TEXT(name);                 \
    text_add_bytes(&(name), (const char *)(data), size)

static inline void assert_clean(const char *string) {
    CLEANUP(cleanup_free) char *cleaned = strdup(string);
    string_sanitise(cleaned);
    assert(string_equal(cleaned, string));
}
