/* Basic authentication. bcrypt is slow on purpose, so it runs on a thread, one password at a time, and a password that
 * has passed is remembered. */
#pragma once

#include "daemon/config/web_config.h"
#include "daemon/http/clients.h"

struct passwords;

/* Borrows `config` and `clients`. Returns 0 or a negative errno. */
int passwords_new(sd_event *event, const struct web_config *config, struct clients *clients,
                  struct passwords **passwords);

/* Accepts NULL, and returns it. */
struct passwords *passwords_free(struct passwords *passwords);

enum admission { ADMISSION_GRANTED, ADMISSION_REFUSED, ADMISSION_PENDING };

/* When pending, the connection has been suspended, and the request will come again. */
enum admission passwords_admit(struct passwords *passwords, struct client *client);
