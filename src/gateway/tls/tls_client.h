#pragma once

#include "gateway/proxy/stream.h"

/* Starts TLS to `host`, a name or an unbracketed address, and verifies its chain and name against
 * the system's roots, or SSL_CERT_FILE and SSL_CERT_DIR. The roots are read on first use. */
int tls_client_start(struct stream *stream, const char *host, int64_t deadline_ms,
                     struct error *err) MUST_CHECK;
