/* Each command returns the process's exit code. */
#pragma once

#include "daemon/config/options.h"

/* Replaces `config` when it reloads. */
int command_serve(struct config *config);

int command_check(struct config *config);
int command_sweep(struct config *config);

/* status, pause, resume and reset. */
int command_remote(struct config *config);
