/* An `otlp` target. The supervisor has no TLS and reads nothing from the network, so each line goes
 * to an exporter: a confined process of the gateway program, which serves this collector alone. */
#pragma once

#include "supervisor/records/sink.h"

struct collector {
    bool uses_tls;
    const char *host; /* an IPv6 address has no brackets */
    uint16_t port;
    const char *authority;                    /* for the Host header */
    const char *base_path;                    /* empty, or with no slash at the end */
    const char *secret_header, *secret_value; /* both NULL without a secret */
};

/* Contacts nobody yet. The exporter ends when the calling thread does. */
int collector_sink_open(const struct collector *collector, struct sink **ret, struct error *err)
    MUST_CHECK;
