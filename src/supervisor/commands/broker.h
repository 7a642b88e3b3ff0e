/* The broker answers the aliases: it runs each shell command, and each tool that one starts. */
#pragma once

#include "supervisor/commands/runtime.h"

struct broker;
struct shell;

/* Binds the socket. Adds to the unfinished `agent_view` what sharing /tmp with the shell needs. */
int broker_new(struct runtime *runtime, struct view *agent_view, struct broker **ret,
               struct error *err) MUST_CHECK;
struct shell *broker_shell(struct broker *broker);
/* Readable when broker_accept() has work. */
int broker_fd(const struct broker *broker);
int broker_accept(struct broker *broker, struct error *err) MUST_CHECK;
/* Ends every command and removes the socket. Accepts NULL. */
void broker_free(struct broker *broker);
