/* Reads a verb's command line, and finds the box that it means. */
#pragma once

#include "cli/verb.h"

#define CHOICE_ARGUMENTS "[AGENT] [--name NAME] [--config FILE]"
#define CHOICE_DETAILS "  AGENT        " CHOICE_DETAILS_TAIL
/* For a verb whose own words take the place of AGENT. */
#define AGENT_OPTION_ARGUMENTS "[--agent AGENT] [--name NAME] [--config FILE]"
#define AGENT_OPTION_DETAILS "  --agent AGENT" CHOICE_DETAILS_TAIL
#define CHOICE_DETAILS_TAIL                                                    \
    "  this project's box for that agent; by default, the one that ran last\n" \
    "  --name NAME    the box that was made with this name\n"                  \
    "  --config FILE  any box, by its box.toml\n"

/* argv[0] is the verb's last word. */
int verb_call_read(const struct verb *verb, int argc, char **argv, struct verb_call *call,
                   struct error *err) MUST_CHECK;

/* Fills in `box`. Returns -ENOENT if neither the project nor one around it has such a box. */
int choice_find_box(struct verb_call *call, struct error *err) MUST_CHECK;
/* The same, but refuses the box of an outer project with -EEXIST. */
int choice_find_box_to_run(struct verb_call *call, struct error *err) MUST_CHECK;
/* Fills in `config` too, with one of the loaders of config.h. */
int choice_load_box(struct verb_call *call, __typeof__(config_load) *load, struct error *err)
    MUST_CHECK;
