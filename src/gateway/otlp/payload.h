/* From the body of a workload's export request to a line that may go to a target. No I/O. */
#pragma once

#include "lib/otlp/codec.h"

struct payload {
    enum otlp_signal signal;
    bool is_json;
    bool is_gzipped;
    struct slice body;
};

/* Fails as lib/otlp/codec.h says, and with -E2BIG if the body inflates past OTLP_PAYLOAD_BYTES_MAX.
 * `line` stays empty if the request holds nothing. */
int payload_to_line(const struct payload *payload, const struct otlp_origin *origin,
                    struct buffer *line) MUST_CHECK;
