/* What libmicrohttpd leaves to its user: sound credentials, protocol versions, and verifying clients. */
#pragma once

#include <microhttpd.h>

#include "daemon/config/web_config.h"

/* Loads the file and tries its certificates. Returns 0, or a negative errno with `error` set. */
int tls_load_config(const char *path, struct web_config **config, struct error *error);

const char *tls_priorities(const struct web_config *config);

/* Call on a new connection, before its handshake. */
void tls_prepare(const struct web_config *config, struct MHD_Connection *connection);
