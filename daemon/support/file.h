/* Whole files. Each function returns 0 or a negative errno. */
#pragma once

#include "daemon/support/text.h"

/* Appends to `text`. -EFBIG once it is longer than `most` bytes. */
int file_read(const char *path, size_t most, struct text *text);

/* Leaves either the old content or all of the new. */
int file_replace(const char *path, const struct text *text);

/* Creates the directories above `path`, open to their owner alone. */
int file_make_parents(const char *path);
