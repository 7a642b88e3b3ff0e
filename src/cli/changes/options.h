/* What the command lines of `box diff` and `box undo` share. */
#pragma once

#include "cli/choice.h"

#define CHANGES_ARGUMENTS "[--run N] [--agent AGENT] [--name NAME] [--config FILE] [PATH...]"
#define CHANGES_DETAILS                                                                       \
    "  PATH           only this file or folder\n"                                             \
    "  --run N        a run that `box runs` lists; by default, the latest\n"                  \
    "  --agent AGENT  this project's box for that agent; by default, the one that ran last\n" \
    "  --name NAME    the box that was made with this name\n"                                 \
    "  --config FILE  any box, by its box.toml\n"
#define CHANGES_OPTIONS                                      \
    CHOICE_OPTIONS, { "run", required_argument, NULL, 'r' }, \
    {                                                        \
        "agent", required_argument, NULL, 'a'                \
    }

/* Reads the command line and opens the survey. The verb's own options set flags. */
struct survey;
int options_open_survey(int argc, char **argv, const struct option *known, struct survey *survey,
                        struct error *err) MUST_CHECK;
