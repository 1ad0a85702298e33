#include "daemon/http/tls.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

static gnutls_datum_t datum_of(const struct text *text) {
    return (gnutls_datum_t){(unsigned char *)text->data, (unsigned)text->length};
}

static int try_credentials(const struct web_config *config, struct error *error) {
    gnutls_certificate_credentials_t credentials;
    gnutls_datum_t certificate = datum_of(&config->certificate), key = datum_of(&config->key),
                   ca = datum_of(&config->client_ca);
    if (gnutls_certificate_allocate_credentials(&credentials) < 0)
        return error_set(error, "out of memory");
    int status = gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
    if (status < 0)
        status = error_set(error, "cert_file and key_file: %s", gnutls_strerror(status));
    else if (ca.size > 0 && gnutls_certificate_set_x509_trust_mem(credentials, &ca, GNUTLS_X509_FMT_PEM) <= 0)
        status = error_set(error, "client_ca_file holds no PEM certificate");
    gnutls_certificate_free_credentials(credentials);
    return status;
}

int tls_load_config(const char *path, struct web_config **config, struct error *error) {
    struct web_config *loaded;
    int status = web_config_load(path, &loaded, error);
    if (status < 0)
        return status;
    if (loaded->tls && try_credentials(loaded, error) < 0) {
        web_config_free(loaded);
        return error_locate(error, "%s", path);
    }
    *config = loaded;
    return 0;
}

#define PRIORITIES "NORMAL:-RSA:-AES-128-CBC:-AES-256-CBC:-VERS-ALL"

const char *tls_priorities(const struct web_config *config) {
    if (config->tls12 && config->tls13)
        return PRIORITIES ":+VERS-TLS1.3:+VERS-TLS1.2";
    return config->tls13 ? PRIORITIES ":+VERS-TLS1.3" : PRIORITIES ":+VERS-TLS1.2";
}

/* Anything but 0 fails the handshake. */
static int verify_client(gnutls_session_t session) {
    static char purpose[] = GNUTLS_KP_TLS_WWW_CLIENT;
    gnutls_typed_vdata_st wanted = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)purpose, 0};
    unsigned problems = 0;
    if (gnutls_certificate_verify_peers(session, &wanted, 1, &problems) < 0 || problems)
        return GNUTLS_E_CERTIFICATE_ERROR;
    return 0;
}

static int verify_client_if_any(gnutls_session_t session) {
    unsigned count = 0;
    return gnutls_certificate_get_peers(session, &count) ? verify_client(session) : 0;
}

void tls_prepare(const struct web_config *config, struct MHD_Connection *connection) {
    if (config->client_auth == CLIENT_AUTH_NONE)
        return;
    gnutls_session_t session = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    bool required = config->client_auth == CLIENT_AUTH_REQUIRED;
    gnutls_certificate_server_set_request(session, required ? GNUTLS_CERT_REQUIRE : GNUTLS_CERT_REQUEST);
    gnutls_session_set_verify_function(session, required ? verify_client : verify_client_if_any);
}
