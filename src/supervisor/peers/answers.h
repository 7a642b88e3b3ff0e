/* Answers the gateway's questions. */
#pragma once

#include "config/aws_profile.h"
#include "supervisor/peers/commands.h"
#include "supervisor/peers/remote_mcp.h"

struct answerer {
    const struct config *config;
    struct enforcer *enforcer;
    struct remote_mcp mcp;
    struct commands commands;
    int socket;
    int spool_dir;
    struct strings aws_files; /* by enum aws_file; empty unless an aws:// route exists */
};

/* Runs until the gateway has gone, or gives -EPROTO as soon as it says something malformed. */
int answerer_run(struct answerer *answerer) MUST_CHECK;
