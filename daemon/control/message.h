/* The control socket's protocol: one line of JSON each way.
 *
 *   request  {"command": "pause", "gpus": ["0"], "tag": "job-7", "usec": 60000000, "json": false}
 *   reply    {"exit": 0, "output": "...", "message": "...", "state": {...}}
 *
 * `check` and `sweep` ask for a hold that ends with the connection, and get the daemon's state in return. */
#pragma once

#include <sys/un.h>

#include "daemon/config/options.h"
#include "daemon/support/json.h"

#define REQUEST_BYTES_MAX (256 * 1024UL)

/* How long the daemon waits for workers to leave a GPU. */
#define PAUSE_WAIT_USEC (5 * USEC_PER_SEC)

struct request {
    enum command command;
    struct string_list gpus; /* owned; empty for all */
    char tag[TAG_SIZE];
    uint64_t hold_usec;
    bool json;
};

/* Whether the command uses the GPUs itself, under a hold that ends with its connection. */
static inline bool command_borrows(enum command command) {
    return command == COMMAND_CHECK || command == COMMAND_SWEEP;
}

void request_write(const struct config *config, struct text *text);

/* Returns 0, or a negative errno with `error` set. Free the request either way. */
int request_parse(const struct text *text, struct request *request, struct error *error);
void request_free(struct request *request);

/* Returns 0 or -ENAMETOOLONG. */
int control_address(const char *path, struct sockaddr_un *address);
