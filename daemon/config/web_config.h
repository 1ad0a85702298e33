/* The Prometheus exporter-toolkit's web configuration, as far as we can honour it. */
#pragma once

#include "daemon/support/log.h"
#include "daemon/support/text.h"

enum { USERS_MAX = 64, USER_NAME_SIZE = 128, BCRYPT_HASH_SIZE = 61 };

enum client_auth { CLIENT_AUTH_NONE, CLIENT_AUTH_IF_GIVEN, CLIENT_AUTH_REQUIRED };

struct web_user {
    char name[USER_NAME_SIZE], hash[BCRYPT_HASH_SIZE];
};

/* Zeroed, it means plain HTTP without passwords. */
struct web_config {
    struct text source; /* the YAML itself */
    bool tls, tls12, tls13;
    struct text certificate, key, client_ca; /* PEM */
    enum client_auth client_auth;
    struct web_user users[USERS_MAX];
    size_t user_count;
};

/* `path` may be NULL. Returns 0, or a negative errno with `error` set, which never quotes a secret. */
int web_config_load(const char *path, struct web_config **config, struct error *error);
struct web_config *web_config_free(struct web_config *config);
bool web_config_equal(const struct web_config *a, const struct web_config *b);
