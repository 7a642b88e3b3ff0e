/* The questions that a client's message raises, and the words of a denial. */
#pragma once

#include "mcp/dialogue.h"

/* A client's message, on its way to the server. */
struct hearing {
    char *text;
    struct client_frame client; /* zeroed for an HTTP request that holds no message */
    bool is_own;
    bool continues_call;     /* which was decided before its server asked for input */
    struct strings answered; /* the methods of the server's requests that it answers */
    bool awaits_catalog;
    bool is_cancelled; /* while it was held */
    struct mcp_question *questions;
    size_t question_count, permitted_count;
    int64_t ticket;
};

/* Call this once the members before `awaits_catalog` are set. */
void gates_list_questions(struct hearing *hearing, bool is_remote);
/* Asks the first question that has no permit yet. */
enum mcp_verdict gates_ask(const struct hearing *hearing, const struct discovery *discovery,
                           struct buffer *denial) MUST_CHECK;
/* What the client or the server is told of the denial of that question, on the heap. */
char *gates_describe_denial(const struct hearing *hearing, const struct discovery *discovery,
                            enum mcp_verdict verdict, const char *denial) MUST_CHECK;
