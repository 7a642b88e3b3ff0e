/* The gateway's questions to the supervisor, from any thread. Each waits for its answer. If the
 * supervisor has gone, the process ends. */
#pragma once

#include "config/aws_profile.h"
#include "lib/wire/gateway.h"

/* A verdict and the message that it points into. Zeroed, it refuses. */
struct received_verdict {
    struct gateway_verdict verdict;
    struct message message;
};

void received_verdict_done(struct received_verdict *received);
#define AUTO_RECEIVED_VERDICT AUTO(received_verdict_done)

/* A message is its `traffic` and then its `numbers`, as lib/wire/gateway.h lists them. Either may
 * be NULL. The next three return whether the verdict permits. */
bool ask_verdict(enum question_type type, const struct traffic *traffic,
                 const struct buffer *numbers, struct received_verdict *received) MUST_CHECK;
bool ask_request(const struct traffic *traffic, const char *mcp_session, struct slice mcp_body,
                 int64_t mcp_watch, struct received_verdict *received) MUST_CHECK;
bool ask_about_mcp_message(int64_t watch, struct slice message, struct received_verdict *received)
    MUST_CHECK;

void tell(enum question_type type, const struct traffic *traffic, const struct buffer *numbers);
/* `type` is TELL_REFUSED or TELL_FAILED. */
void tell_problem(enum question_type type, const struct traffic *traffic, const char *why);

/* For what the gateway cannot open itself. Each returns a descriptor or a negative errno. */
int ask_file(enum question_type type, const struct buffer *numbers) MUST_CHECK;
int ask_secret(int64_t route, struct error *err) MUST_CHECK;
