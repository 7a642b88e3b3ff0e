/* This run's certificate authority, whose key exists only in this process's memory. */
#pragma once

#include "gateway/proxy/stream.h"
#include "lib/base/buffer.h"

/* Creates it, and appends its certificate as PEM. Call this once, before any thread needs it. */
int ca_create(struct buffer *certificate, struct error *err) MUST_CHECK;

/* Accepts the client's TLS as the canonical `host`. */
int ca_accept_tls(struct stream *client, const char *host, int64_t deadline_ms, struct error *err)
    MUST_CHECK;
/* The host that the client's greeting named, or NULL. The handshake need not have succeeded. */
const char *ca_name_asked_for(const struct stream *client);
