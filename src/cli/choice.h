/* The words of a command line that say which box is meant. */
#pragma once

#include <getopt.h>

#include "cli/project.h"

#define CHOICE_ARGUMENTS "[AGENT] [--name NAME] [--config FILE]"
#define CHOICE_DETAILS                                                                        \
    "  AGENT          this project's box for that agent; by default, the one that ran last\n" \
    "  --name NAME    the box that was made with this name\n"                                 \
    "  --config FILE  any box, by its box.toml\n"

/* For getopt_long(), with this option string. Options end at `--`. */
#define CHOICE_OPTION_STRING "-:"
#define CHOICE_OPTIONS                          \
    { "config", required_argument, NULL, 'c' }, \
    {                                           \
        "name", required_argument, NULL, 'n'    \
    }

/* Takes what getopt_long() has returned, or refuses it as unknown. */
int choice_take_option(struct box_choice *choice, int option, char **argv, struct error *err)
    MUST_CHECK;
/* Takes the words after `--`. With no list for them, there must be none. */
int choice_take_rest(int argc, char **argv, struct strings *words, struct error *err) MUST_CHECK;
/* Both, for a verb with no options of its own. */
int choice_read(int argc, char **argv, struct box_choice *choice, struct strings *words,
                struct error *err) MUST_CHECK;

/* Returns -ENOENT if the project has no such box. Call found_box_done() on the zeroed `box`. */
int choice_find_box(const struct box_choice *choice, struct found_box *box, struct error *err)
    MUST_CHECK;
/* All of the above, for a verb that takes nothing else. */
int choice_read_box(int argc, char **argv, struct found_box *box, struct error *err) MUST_CHECK;

/* A found box's `words`, for a verb whose plain words are paths. The caller frees them. */
char *choice_as_options(const char *words) MUST_CHECK;
