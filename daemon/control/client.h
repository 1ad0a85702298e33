#pragma once

#include "daemon/control/message.h"

/* Sends the configured command to the daemon and waits for its reply. Returns the open connection; or, with `error`
 * set, -ENOTCONN if no daemon is there and another negative errno if it did not answer. */
int control_ask(const struct config *config, cJSON **reply, struct error *error);
