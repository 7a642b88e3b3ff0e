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

/* These return whether the verdict permits. `type` is ASK_LOOKUP, ASK_DIAL or ASK_TCP_IS_OPEN. */
bool ask_connect(enum question_type type, const struct traffic *traffic,
                 struct received_verdict *received) MUST_CHECK;
bool ask_request(const struct traffic *traffic, const char *mcp_session, struct slice mcp_body,
                 int64_t mcp_watch, struct received_verdict *received) MUST_CHECK;
bool ask_about_mcp_message(int64_t watch, struct slice message, struct received_verdict *received)
    MUST_CHECK;

bool ask_review(const struct traffic *traffic, bool dial_rests_on_rule,
                bool handshake_rests_on_rule, struct received_verdict *received) MUST_CHECK;

void tell_stream_ended(const struct traffic *traffic, int64_t bytes_sent, int64_t bytes_received);
void tell_dialled(const struct traffic *traffic, bool failed);
void tell_exchanged(const struct traffic *traffic, bool failed, int status);
/* `type` is TELL_REFUSED or TELL_FAILED. */
void tell_problem(enum question_type type, const struct traffic *traffic, const char *why);
void tell_mcp_watch_ended(int64_t watch);

/* The gateway can open none of these itself. Each returns a descriptor or a negative errno. */
int ask_spool_file(void) MUST_CHECK;
int ask_aws_file(enum aws_file file) MUST_CHECK;
int ask_credsd_socket(void) MUST_CHECK;
int ask_ingress_socket(int64_t listener_id) MUST_CHECK;
int ask_secret(int64_t route, struct error *err) MUST_CHECK;
