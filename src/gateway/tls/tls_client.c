#include "gateway/tls/tls_client.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

static SSL_CTX *context;

static void create_context(void)
{
    static const unsigned char protocols[] = "\x08http/1.1";
    SSL_CTX *created = SSL_CTX_new(TLS_client_method());
    if (!created || !SSL_CTX_set_min_proto_version(created, TLS1_2_VERSION) ||
        !SSL_CTX_set_default_verify_paths(created) ||
        SSL_CTX_set_alpn_protos(created, protocols, sizeof(protocols) - 1) != 0) {
        SSL_CTX_free(created);
        return;
    }
    SSL_CTX_set_verify(created, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_security_level(created, 2);
    context = created;
}

static bool expect_host(SSL *tls, const char *host)
{
    X509_VERIFY_PARAM *checks = SSL_get0_param(tls);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, host))
        return true;
    /* To OpenSSL a leading dot means any subdomain. */
    return host[0] != '.' && X509_VERIFY_PARAM_set1_host(checks, host, 0) &&
           SSL_set_tlsext_host_name(tls, host);
}

int tls_client_start(struct stream *stream, const char *host, int64_t deadline_ms,
                     struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_context);
    SSL *tls = context ? SSL_new(context) : NULL;
    if (!tls || !expect_host(tls, host)) {
        SSL_free(tls);
        return error_set(err, -EINVAL, "cannot set up TLS");
    }
    SSL_set_connect_state(tls);
    return stream_start_tls(stream, tls, deadline_ms, err);
}
