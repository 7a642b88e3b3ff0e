/* Answers the gateway's questions. */
#pragma once

#include "config/aws_profile.h"
#include "supervisor/peers/commands.h"
#include "supervisor/peers/mcp/remote.h"
#include "supervisor/sandbox/sandbox.h"

/* Where an ingress listener leads. The gateway names a listener and gets a connection, so it never
 * chooses a port in the box. */
struct inlet {
    int listener_id;
    struct launcher *launcher;
    int network; /* a namespace */
    uint16_t port;
    struct inlet *next;
};

struct answerer {
    const struct config *config;
    struct enforcer *enforcer;
    struct mcp_readers *mcp;
    _Atomic(struct inlet *) inlets; /* the list only grows and never changes, so it needs no lock */
    /* The gateway may hold a connection that it has yet to finish and report. */
    _Atomic bool has_had_streams;
    int gateway; /* the socket of its questions, borrowed */
    int spool_dir;
    struct strings aws_files; /* by enum aws_file; empty unless an aws:// route exists */
    char *credsd_socket;      /* NULL unless a credsd:// route exists */
};

/* Writes the body of the answer, and gives the descriptor that goes with it, or -1. It waits for as
 * long as a decision is pending, and may be called from several threads at once. Gives -EPROTO if
 * the question is malformed. */
int answerer_answer(struct answerer *answerer, struct message *question, struct buffer *answer,
                    int *ret_fd) MUST_CHECK;
