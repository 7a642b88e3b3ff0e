/* The verbs' end of a running box's operator socket. */
#pragma once

#include "cli/choice.h"
#include "config/config.h"
#include "supervisor/operator/protocol.h"

/* Sends an order, and returns the connection once the box has replied. `arguments` may be NULL, and
 * the reply's strings go into `reply`. Gives -ESRCH if the box is not running. */
int client_order(const char *box_dir, enum operator_message order, const struct buffer *arguments,
                 struct strings *reply, struct error *err) MUST_CHECK;

/* Has the box load its policy file again. */
int client_reload(const struct config *config, enum reload_manner manner, struct strings *notices,
                  struct error *err) MUST_CHECK;

/* Loads the chosen box's box.toml. */
int client_load_config(const struct box_choice *choice, struct config **ret, struct error *err)
    MUST_CHECK;

/* For a verb whose own argument takes the place of AGENT. Its --agent has the value 'a'. */
#define AGENT_OPTION_ARGUMENTS "[--agent AGENT] [--name NAME] [--config FILE]"
#define AGENT_OPTION_DETAILS                                                                  \
    "  --agent AGENT  this project's box for that agent; by default, the one that ran last\n" \
    "  --name NAME    the box that was made with this name\n"                                 \
    "  --config FILE  any box, by its box.toml\n"
int client_take_option(struct box_choice *choice, int option, char **argv, struct error *err)
    MUST_CHECK;
