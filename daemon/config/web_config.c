#include "daemon/config/web_config.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>
#include <yaml.h>

#include "daemon/support/file.h"

#define FILE_BYTES_MAX MIB

struct reader {
    const char *path;
    yaml_document_t document;
    struct web_config *config;
    struct error *error;
    size_t line;
};

typedef int (*pair_reader)(struct reader *reader, const char *key, const yaml_node_t *value);

static const char *scalar_of(const yaml_node_t *node) {
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static int read_mapping(struct reader *reader, const char *name, const yaml_node_t *node, pair_reader read_pair) {
    if (node->type != YAML_MAPPING_NODE || node->data.mapping.pairs.start == node->data.mapping.pairs.top)
        return error_set(reader->error, "%s must hold indented 'key: value' lines", name);
    const yaml_node_pair_t *first = node->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = first; pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);
        reader->line = key->start_mark.line + 1;
        if (!scalar_of(key))
            return error_set(reader->error, "a key must be a word");
        for (const yaml_node_pair_t *earlier = first; earlier < pair; earlier++)
            if (string_equal(scalar_of(yaml_document_get_node(&reader->document, earlier->key)), scalar_of(key)))
                return error_set(reader->error, "this key stands twice in %s", name);
        int status = read_pair(reader, scalar_of(key), yaml_document_get_node(&reader->document, pair->value));
        if (status < 0)
            return status;
    }
    return 0;
}

/* A line that lacks the space after its colon reads as one key, secret and all, so only the leading word is shown. */
static int refuse(struct reader *reader, const char *key, const char *supported) {
    int length = (int)min_u64(strcspn(key, ":$ "), 48);
    return error_set(reader->error, "the key '%.*s' is not supported; here there are %s", length, key, supported);
}

/* Relative paths start at the YAML file's directory. */
static int read_pem(struct reader *reader, const char *key, const char *value, struct text *pem) {
    if (pem->length > 0)
        return error_set(reader->error, "%s: give the file or the text, not both", key);
    if (!strstr(key, "_file")) {
        text_add(pem, value);
        return pem->failed ? error_set(reader->error, "out of memory") : 0;
    }
    if (strstr(value, "-----"))
        return error_set(reader->error, "%s takes a path, not PEM text", key);
    char path[PATH_MAX];
    const char *slash = value[0] == '/' ? NULL : strrchr(reader->path, '/');
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash - reader->path + 1) : 0, reader->path, value);
    int status = file_read(path, FILE_BYTES_MAX, pem);
    if (status < 0 || pem->length == 0)
        return error_set(reader->error, "%s: %s: %s", key, path, status < 0 ? strerror(-status) : "the file is empty");
    return 0;
}

static int read_client_auth(struct reader *reader, const char *value) {
    static const char *const names[] = {"NoClientCert", "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(value, names[i]) == 0) {
            reader->config->client_auth = (enum client_auth)i;
            return 0;
        }
    }
    return error_set(reader->error, "client_auth_type must be %s, %s or %s; the other types verify nothing", names[0],
                     names[1], names[2]);
}

static int read_tls_pair(struct reader *reader, const char *key, const yaml_node_t *node) {
    struct web_config *config = reader->config;
    const char *value = scalar_of(node) ? scalar_of(node) : "";
    if (string_equal(key, "cert_file") || string_equal(key, "cert"))
        return read_pem(reader, key, value, &config->certificate);
    if (string_equal(key, "key_file") || string_equal(key, "key"))
        return read_pem(reader, key, value, &config->key);
    if (string_equal(key, "client_ca_file") || string_equal(key, "client_ca"))
        return read_pem(reader, key, value, &config->client_ca);
    if (string_equal(key, "client_auth_type"))
        return read_client_auth(reader, value);

    bool least = string_equal(key, "min_version"), is12 = strcasecmp(value, "TLS12") == 0;
    if (!least && !string_equal(key, "max_version"))
        return refuse(
            reader, key,
            "cert_file, key_file, client_ca_file, cert, key, client_ca, client_auth_type, min_version, max_version");
    if (!is12 && strcasecmp(value, "TLS13") != 0)
        return error_set(reader->error, "%s must be TLS12 or TLS13", key);
    *(least ? &config->tls12 : &config->tls13) = least == is12;
    return 0;
}

static int read_tls(struct reader *reader, const char *name, const yaml_node_t *node) {
    struct web_config *config = reader->config;
    size_t line = reader->line;
    config->tls = config->tls12 = config->tls13 = true;
    int status = read_mapping(reader, name, node, read_tls_pair);
    if (status < 0)
        return status;
    reader->line = line;
    if (!config->certificate.length || !config->key.length)
        return error_set(reader->error, "%s needs both cert_file and key_file", name);
    if ((config->client_auth != CLIENT_AUTH_NONE) != (config->client_ca.length > 0))
        return error_set(reader->error, "client_ca_file and a client_auth_type that verifies go together");
    if (!config->tls12 && !config->tls13)
        return error_set(reader->error, "min_version is above max_version");
    return 0;
}

static bool is_bcrypt(const char *hash) {
    const char *alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    if (!hash || strlen(hash) != BCRYPT_HASH_SIZE - 1 || strncmp(hash, "$2", 2) != 0 || !strchr("aby", hash[2]) ||
        hash[3] != '$' || hash[6] != '$' || strspn(hash + 4, "0123456789") != 2)
        return false;
    unsigned long cost = strtoul(hash + 4, NULL, 10);
    return cost >= 4 && cost <= 15 && strspn(hash + 7, alphabet) == BCRYPT_HASH_SIZE - 8;
}

static int read_user(struct reader *reader, const char *name, const yaml_node_t *node) {
    struct web_config *config = reader->config;
    if (config->user_count == USERS_MAX)
        return error_set(reader->error, "at most %d users are allowed", USERS_MAX);
    if (!name[0] || strlen(name) >= USER_NAME_SIZE || strchr(name, ':'))
        return error_set(reader->error, "a user's name has 1 to %d bytes and no colon", USER_NAME_SIZE - 1);
    if (!is_bcrypt(scalar_of(node)))
        return error_set(reader->error,
                         "the password must be a bcrypt hash of cost 4 to 15, as from 'htpasswd -nBC 10'");
    struct web_user *user = &config->users[config->user_count++];
    STRING_SET(user->name, name);
    STRING_SET(user->hash, scalar_of(node));
    return 0;
}

static int read_http_pair(struct reader *reader, const char *key, const yaml_node_t *node) {
    if (!string_equal(key, "http2"))
        return refuse(reader, key, "only 'http2: false'");
    if (!scalar_of(node) || strcasecmp(scalar_of(node), "false") != 0)
        return error_set(reader->error, "http2 must be false: only HTTP/1.1 is served");
    return 0;
}

static int read_top_pair(struct reader *reader, const char *key, const yaml_node_t *node) {
    if (string_equal(key, "tls_server_config"))
        return read_tls(reader, key, node);
    if (string_equal(key, "basic_auth_users"))
        return read_mapping(reader, key, node, read_user);
    if (string_equal(key, "http_server_config"))
        return read_mapping(reader, key, node, read_http_pair);
    return refuse(reader, key, "tls_server_config, basic_auth_users, http_server_config");
}

/* An empty file is refused: one that was cut short must not switch TLS off. */
static int read_documents(struct reader *reader, yaml_parser_t *parser) {
    for (int number = 0;; number++) {
        if (!yaml_parser_load(parser, &reader->document)) {
            reader->line = parser->problem_mark.line + 1;
            return error_set(reader->error, "%s", parser->problem ? parser->problem : "out of memory");
        }
        const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
        int status = 0;
        if (root && number == 0)
            status = read_mapping(reader, "the file", root, read_top_pair);
        else if (root || number == 0)
            status = error_set(reader->error, "the file must hold exactly one YAML document with settings");
        yaml_document_delete(&reader->document);
        if (status < 0 || number > 0)
            return status;
    }
}

static int read_file(const char *path, struct web_config *config, struct error *error) {
    struct reader reader = {.path = path, .config = config, .error = error, .line = 1};
    yaml_parser_t parser;
    int status = file_read(path, 64 * 1024UL, &config->source);
    if (status < 0)
        return error_set(error, "%s: %s", path, status == -EFBIG ? "larger than 64 KiB" : strerror(-status));
    if (!yaml_parser_initialize(&parser))
        return error_set(error, "out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)text_string(&config->source), config->source.length);
    status = read_documents(&reader, &parser);
    yaml_parser_delete(&parser);
    return status < 0 ? error_locate(error, "%s:%zu", path, reader.line) : 0;
}

int web_config_load(const char *path, struct web_config **config, struct error *error) {
    struct web_config *loaded = calloc(1, sizeof *loaded);
    if (!loaded)
        return error_set(error, "out of memory");
    if (path && read_file(path, loaded, error) < 0) {
        web_config_free(loaded);
        return -EINVAL;
    }
    *config = loaded;
    return 0;
}

struct web_config *web_config_free(struct web_config *config) {
    if (config) {
        text_free(&config->source);
        text_free(&config->certificate);
        text_free(&config->key);
        text_free(&config->client_ca);
    }
    free(config);
    return NULL;
}

static bool same(const struct text *a, const struct text *b) {
    return a->length == b->length && memcmp(text_string(a), text_string(b), a->length) == 0;
}

bool web_config_equal(const struct web_config *a, const struct web_config *b) {
    return same(&a->source, &b->source) && same(&a->certificate, &b->certificate) && same(&a->key, &b->key) &&
           same(&a->client_ca, &b->client_ca);
}
