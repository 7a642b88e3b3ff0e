/* What the record of a decision is made from. Everything is borrowed, and may hold any bytes. */
#pragma once

#include "policy/decide.h"
#include "policy/request.h"

/* What the record says beyond the request. Each member is optional. */
struct record_details {
    const char *traceparent; /* W3C trace context, unchecked */
    const char *request_id;  /* shared by one gateway connection's decisions */
    const char *jsonrpc_id;
    const char *method; /* of the HTTP request behind an MCP decision */
    const char *host;   /* and where it went */
    int64_t port;
    const struct strings *words; /* shell:*: the program and its arguments, not yet redacted */
    const char *command_text;    /* arguments that appear in it are recorded as they are */
    /* fs:read: counts one command's reads. Without it, a read keeps a record of its own. */
    _Atomic uint64_t *read_count;
};

struct decision_record {
    const struct request *request;
    const struct record_details *details; /* may be NULL */
    enum decision_cause cause;            /* it does not count if there is a `gate` */
    const char *const *rule_ids;          /* the determining rules, by @id or else by assigned id */
    size_t rule_count;
    const char *description; /* of the first of them; may be NULL */
    const char *gate;        /* if one of Box's own checks refused: which, */
    const char *reason;      /* and its text */
    const char *approval;    /* what came of asking the operator; or NULL */
    bool is_unenforced;      /* a denial that was only logged */
};
