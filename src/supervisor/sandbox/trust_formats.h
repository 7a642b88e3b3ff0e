/* Certificates in the forms that Java and NSS keep them in. No I/O. */
#pragma once

#include "lib/base/buffer.h"

/* Appends the certificates of `pem`, and nothing else: such a file may hold a private key too. */
void trust_append_certificates(struct slice pem, struct buffer *out);

/* Appends a Java key store that trusts each well-formed certificate of `pem`. */
void trust_append_java_store(struct slice pem, struct buffer *out);

/* Appends an NSS database that trusts the first certificate of `pem` to name servers. It can also
 * serve as its own empty database of keys. */
bool trust_append_nss_database(struct slice pem, struct buffer *out) MUST_CHECK;
