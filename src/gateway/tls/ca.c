#include "gateway/tls/ca.h"

#include <errno.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "lib/base/memory.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

enum {
    LEAVES_KEPT = 128,
    COMMON_NAME_MAX = 64, /* RFC 5280, appendix A */
    CLOCK_SLACK_DAYS = 1,
    LIFETIME_DAYS = 820, /* some verifiers refuse a leaf that lasts more than 825 */
};

static EVP_PKEY *ca_key;
static X509 *ca_certificate;

/* All that follows is made on first use, so that a box that stays offline never pays for it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SSL_CTX *context;
static X509 *parsed_ca;
static EVP_PKEY *leaf_key;
static struct leaf {
    char *host;
    X509 *certificate;
} leaves[LEAVES_KEPT];
static size_t leaves_made;

static bool add_name(X509 *certificate, const char *field, const char *value)
{
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC,
                                      (const unsigned char *)value, -1, -1, 0);
}

static bool extend(X509 *certificate, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX source;
    X509V3_set_ctx(&source, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &source, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* X509_set_pubkey() would load every encoder and decoder, which is a fifth of the gateway's
 * start-up. A certificate made this way must be parsed again, by X509_dup(), before OpenSSL can use
 * its key. */
static bool set_public_key(X509 *certificate, EVP_PKEY *key)
{
    unsigned char *point = NULL;
    size_t len = EVP_PKEY_get1_encoded_public_key(key, &point);
    if (len > 0 && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                          OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                          OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)len))
        return true;
    OPENSSL_free(point);
    return false;
}

/* Fills in all but the subject, which must be there, and the extensions that differ. */
static bool fill_in(X509 *certificate, EVP_PKEY *key, X509 *issuer)
{
    uint64_t serial;
    random_bytes(&serial, sizeof(serial));
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -CLOCK_SLACK_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), LIFETIME_DAYS, 0, NULL) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           set_public_key(certificate, key) &&
           extend(certificate, issuer, NID_subject_key_identifier, "hash");
}

static bool append_pem(X509 *certificate, struct buffer *out)
{
    BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;
    long len =
        memory && PEM_write_bio_X509(memory, certificate) ? BIO_get_mem_data(memory, &text) : 0;
    bool appended = len > 0 && buffer_append(out, text, (size_t)len);
    BIO_free(memory);
    return appended;
}

int ca_create(struct buffer *certificate, struct error *err)
{
    X509 *ca = ca_certificate = X509_new();
    ca_key = EVP_EC_gen("P-256");
    if (!ca || !ca_key || !add_name(ca, "CN", "Strands Box Ephemeral Egress CA") ||
        !fill_in(ca, ca_key, ca) ||
        !extend(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") ||
        !extend(ca, ca, NID_key_usage, "critical,keyCertSign,cRLSign,digitalSignature") ||
        !X509_sign(ca, ca_key, EVP_sha256()) || !append_pem(ca, certificate))
        return error_set(err, -EIO, "cannot create this run's certificate authority");
    return 0;
}

static X509 *issue(const char *host)
{
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(host);
    AUTO_FREE char *name = string_format("%s:%s", address ? "IP" : "DNS", host);
    ASN1_OCTET_STRING_free(address);
    X509 *leaf = X509_new(), *ca = parsed_ca, *parsed = NULL;
    if (leaf && add_name(leaf, "O", "Strands Box") &&
        (strlen(host) > COMMON_NAME_MAX || add_name(leaf, "CN", host)) &&
        fill_in(leaf, leaf_key, ca) && extend(leaf, ca, NID_subject_alt_name, name) &&
        extend(leaf, ca, NID_authority_key_identifier, "keyid:always") &&
        extend(leaf, ca, NID_basic_constraints, "critical,CA:FALSE") &&
        extend(leaf, ca, NID_key_usage, "critical,digitalSignature") &&
        extend(leaf, ca, NID_ext_key_usage, "serverAuth") && X509_sign(leaf, ca_key, EVP_sha256()))
        parsed = X509_dup(leaf);
    X509_free(leaf);
    return parsed;
}

static X509 *leaf_for(const char *host)
{
    for (size_t i = 0; i < LEAVES_KEPT && leaves[i].host; i++)
        if (text_equal(leaves[i].host, host))
            return leaves[i].certificate;
    X509 *certificate = issue(host);
    if (certificate) {
        struct leaf *oldest = &leaves[leaves_made++ % LEAVES_KEPT];
        free(oldest->host);
        X509_free(oldest->certificate);
        *oldest = (struct leaf){ string_copy(host), certificate };
    }
    return certificate;
}

static int choose_protocol(SSL *tls, const unsigned char **ret, unsigned char *ret_len,
                           const unsigned char *offered, unsigned offered_len, void *unused)
{
    (void)tls, (void)unused;
    static const unsigned char spoken[] = "\x08http/1.1";
    int outcome = SSL_select_next_proto((unsigned char **)ret, ret_len, spoken, sizeof(spoken) - 1,
                                        offered, offered_len);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *create_context(void)
{
    SSL_CTX *created = SSL_CTX_new(TLS_server_method());
    if (!created || !SSL_CTX_set_min_proto_version(created, TLS1_2_VERSION) ||
        !SSL_CTX_set_num_tickets(created, 0)) {
        SSL_CTX_free(created);
        return NULL;
    }
    SSL_CTX_set_session_cache_mode(created, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(created, SSL_OP_NO_TICKET);
    SSL_CTX_set_alpn_select_cb(created, choose_protocol, NULL);
    return created;
}

static SSL *create_session(const char *host)
{
    context = context ?: create_context();
    leaf_key = leaf_key ?: EVP_EC_gen("P-256");
    parsed_ca = parsed_ca ?: X509_dup(ca_certificate);
    X509 *leaf = context && leaf_key && parsed_ca ? leaf_for(host) : NULL;
    SSL *tls = leaf ? SSL_new(context) : NULL;
    if (tls && SSL_use_certificate(tls, leaf) && SSL_use_PrivateKey(tls, leaf_key) &&
        SSL_add1_chain_cert(tls, parsed_ca)) {
        SSL_set_accept_state(tls);
        return tls;
    }
    SSL_free(tls);
    return NULL;
}

int ca_accept_tls(struct stream *client, const char *host, int64_t deadline_ms, struct error *err)
{
    pthread_mutex_lock(&lock);
    SSL *tls = create_session(host);
    pthread_mutex_unlock(&lock);
    return stream_start_tls(client, tls, deadline_ms, err);
}

const char *ca_name_asked_for(const struct stream *client)
{
    return client->tls ? SSL_get_servername(client->tls, TLSEXT_NAMETYPE_host_name) : NULL;
}
