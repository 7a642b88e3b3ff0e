#include "supervisor/sandbox/trust_formats.h"

#include <sha1.h>
#include <sqlite3.h>
#include <stdio.h>

#include "lib/base/base64.h"

enum {
    CERTIFICATE_MAX = 64 * KIB,
    DER_INTEGER = 0x02,
    DER_SEQUENCE = 0x30,
    DER_VERSION = 0xa0,
    JAVA_STORE_VERSION = 2,
    JAVA_TRUSTED_CERTIFICATE = 2,
};

#define JAVA_STORE_MAGIC 0xfeedfeed

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

void trust_append_certificates(struct slice pem, struct buffer *out)
{
    for (bool is_inside = false; pem.len > 0;) {
        struct slice line = slice_trim(slice_take_field(&pem, '\n')), rest = line;
        bool is_marker = slice_skip_prefix(&rest, "-----");
        bool begins = slice_is(line, PEM_BEGIN);
        if (begins || (is_inside && (!is_marker || slice_is(line, PEM_END)))) {
            buffer_append(out, line.ptr, line.len);
            buffer_append_byte(out, '\n');
        }
        is_inside = is_marker ? begins : is_inside;
    }
}

/* Takes one value with that tag. *ret_whole includes its tag and length. */
static bool take_der(struct slice *in, uint8_t tag, struct slice *ret_whole,
                     struct slice *ret_content)
{
    struct slice rest = *in, head, digits = { 0 };
    if (!slice_take(&rest, 2, &head) || head.ptr[0] != tag ||
        (head.ptr[1] > 0x7f &&
         (head.ptr[1] > 0x82 || !slice_take(&rest, head.ptr[1] & 3, &digits))))
        return false;
    size_t len = head.ptr[1] > 0x7f ? 0 : head.ptr[1];
    for (size_t i = 0; i < digits.len; i++)
        len = len << 8 | digits.ptr[i];
    return slice_take(&rest, len, ret_content) && slice_take(in, in->len - rest.len, ret_whole);
}

struct certificate_names {
    struct slice serial, issuer, subject;
};

/* RFC 5280, section 4.1. */
static bool read_names(struct slice der, struct certificate_names *ret)
{
    struct slice signed_part, fields, skipped;
    if (!take_der(&der, DER_SEQUENCE, &skipped, &signed_part) || der.len > 0 ||
        !take_der(&signed_part, DER_SEQUENCE, &skipped, &fields))
        return false;
    take_der(&fields, DER_VERSION, &skipped, &skipped);
    return take_der(&fields, DER_INTEGER, &ret->serial, &skipped) &&
           take_der(&fields, DER_SEQUENCE, &skipped, &skipped) &&
           take_der(&fields, DER_SEQUENCE, &ret->issuer, &skipped) &&
           take_der(&fields, DER_SEQUENCE, &skipped, &skipped) &&
           take_der(&fields, DER_SEQUENCE, &ret->subject, &skipped);
}

/* Fills `der` with the next certificate, passing over whatever is none (RFC 7468). */
static bool take_certificate(struct slice *pem, struct buffer *der, struct certificate_names *ret)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(CERTIFICATE_MAX);
    while (pem->len > 0) {
        struct slice line = slice_trim(slice_take_field(pem, '\n'));
        buffer_truncate(der, 0);
        if (slice_is(line, PEM_END) && base64_decode(buffer_slice(&text), der) &&
            read_names(buffer_slice(der), ret))
            return true;
        if (slice_skip_prefix(&line, "-----"))
            buffer_truncate(&text, 0);
        else
            buffer_append(&text, line.ptr, line.len);
    }
    return false;
}

static void append_number(struct buffer *out, uint64_t number, int size)
{
    while (size-- > 0)
        buffer_append_byte(out, (uint8_t)(number >> 8 * size));
}

static void append_java_text(struct buffer *out, const char *text)
{
    append_number(out, strlen(text), 2);
    buffer_append_string(out, text);
}

static struct slice sha1_of(struct slice first, struct slice second,
                            uint8_t digest[SHA1_DIGEST_LENGTH])
{
    SHA1_CTX state;
    SHA1Init(&state);
    SHA1Update(&state, first.ptr, first.len);
    SHA1Update(&state, second.ptr, second.len);
    SHA1Final(digest, &state);
    return slice_of(digest, SHA1_DIGEST_LENGTH);
}

/* The JKS format, which every Java reads. Its digest starts with the customary password in UTF-16,
 * and a constant of the format. */
void trust_append_java_store(struct slice pem, struct buffer *out)
{
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    AUTO_BUFFER struct buffer der = buffer_with_limit(CERTIFICATE_MAX);
    AUTO_BUFFER struct buffer entries = buffer_with_limit(SIZE_MAX / 2);
    uint32_t count = 0;
    for (struct certificate_names names; take_certificate(&pem, &der, &names); count++) {
        char alias[32];
        snprintf(alias, sizeof(alias), "root%u", count);
        append_number(&entries, JAVA_TRUSTED_CERTIFICATE, 4);
        append_java_text(&entries, alias);
        append_number(&entries, 0, 8); /* the date */
        append_java_text(&entries, "X.509");
        append_number(&entries, der.len, 4);
        buffer_append(&entries, der.data, der.len);
    }
    size_t start = out->len;
    append_number(out, JAVA_STORE_MAGIC, 4);
    append_number(out, JAVA_STORE_VERSION, 4);
    append_number(out, count, 4);
    buffer_append(out, entries.data, entries.len);

    uint8_t digest[SHA1_DIGEST_LENGTH];
    sha1_of(slice_of(salt, sizeof(salt) - 1),
            slice_of(buffer_slice(out).ptr + start, out->len - start), digest);
    buffer_append(out, digest, sizeof(digest));
}

/* A column is a PKCS #11 attribute in hexadecimal: the class, whether it is stored and is private,
 * the label, the value, the certificate's type, its issuer, serial number and subject, and NSS's
 * own two for trust in naming servers and for the certificate's SHA-1. The second row is NSS's
 * trust object, with the value for a trusted authority. */
static const char nss_tables[] =
    "CREATE TABLE nssPrivate(id);"
    "CREATE TABLE nssPublic(id, a0, a1, a2, a3, a11, a80, a81, a82, a101, ace536358, ace5363b4)";
static const char nss_rows[] =
    "INSERT INTO nssPublic VALUES"
    "(1, x'00000001', x'01', x'00', CAST('Box' AS BLOB), ?1, x'00000000', ?2, ?3, ?4, NULL, NULL),"
    "(2, x'ce534353', x'01', x'00', x'a5005a', NULL, NULL, ?2, ?3, NULL, x'ce534352', ?5)";

static bool fill_nss_database(sqlite3 *database, const struct slice *values, int count)
{
    sqlite3_stmt *insert = NULL;
    bool is_done = sqlite3_exec(database, nss_tables, NULL, NULL, NULL) == SQLITE_OK &&
                   sqlite3_prepare_v2(database, nss_rows, -1, &insert, NULL) == SQLITE_OK;
    for (int i = 0; is_done && i < count; i++)
        is_done = sqlite3_bind_blob(insert, i + 1, values[i].ptr, (int)values[i].len,
                                    SQLITE_STATIC) == SQLITE_OK;
    is_done = is_done && sqlite3_step(insert) == SQLITE_DONE;
    sqlite3_finalize(insert);
    return is_done;
}

bool trust_append_nss_database(struct slice pem, struct buffer *out)
{
    AUTO_BUFFER struct buffer der = buffer_with_limit(CERTIFICATE_MAX);
    struct certificate_names names;
    if (!take_certificate(&pem, &der, &names))
        return false;
    uint8_t digest[SHA1_DIGEST_LENGTH];
    struct slice values[] = { buffer_slice(&der), names.issuer, names.serial, names.subject,
                              sha1_of(buffer_slice(&der), slice_of("", 0), digest) };

    sqlite3 *database = NULL;
    sqlite3_int64 len = 0;
    unsigned char *bytes = sqlite3_open(":memory:", &database) == SQLITE_OK &&
                                   fill_nss_database(database, values, ARRAY_LEN(values))
                               ? sqlite3_serialize(database, "main", &len, 0)
                               : NULL;
    bool is_done = bytes && buffer_append(out, bytes, (size_t)len);
    sqlite3_free(bytes);
    sqlite3_close(database);
    return is_done;
}
