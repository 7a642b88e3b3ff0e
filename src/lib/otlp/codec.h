/* Converts OTLP export requests between protobuf and JSON, with no I/O. Unknown fields are dropped.
 * Both directions give -EBADMSG for input that is malformed or nested too deeply, and -E2BIG for
 * too many resource entries or output past the buffer's maximum. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/otlp/origin.h"
#include "lib/otlp/signal.h"

enum {
    OTLP_RESOURCES_MAX = 1024,
    OTLP_DEPTH_MAX = 100, /* of messages; protobuf's own decoders stop there too */
};

int otlp_json_to_protobuf(enum otlp_signal signal, struct slice json, struct buffer *out)
    MUST_CHECK;

/* For what a workload sent: appends it as JSON with no line break, in which nothing can pass for
 * Box's own. Attributes in Box's namespace are deleted, scopes in it are renamed, and each resource
 * is stamped as the agent's, in the run `origin`. A request with no resource gives "{}". */
int otlp_protobuf_to_stamped_json(enum otlp_signal signal, struct slice protobuf,
                                  const struct otlp_origin *origin, struct buffer *out) MUST_CHECK;

/* How many items an export's response says were rejected. */
int64_t otlp_count_rejected(struct slice protobuf);
