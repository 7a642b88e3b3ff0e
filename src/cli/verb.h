/* A verb of the command line. Each lives in a file of its own and is listed in verbs.c. */
#pragma once

#include <stdbool.h>

#include "cli/project.h"
#include "config/config.h"
#include "lib/base/error.h"

enum {
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,
    NEEDS_OTHER_VERBS = 256, /* no exit status: box-verbs is to take the command line */
};

/* It has one of the last three members, which points to a variable of the verb's file. */
struct verb_option {
    const char *name;
    bool *flag;
    const char **value;
    struct strings *values; /* of an option that may be repeated */
};
#define OPTIONS(...) ((const struct verb_option[]){ __VA_ARGS__, { 0 } })

/* What a verb takes besides its own options. */
enum verb_grammar {
    TAKES_AGENT = 1 << 0, /* AGENT and --name. With TAKES_WORDS, the first is spelled --agent. */
    TAKES_CONFIG = 1 << 1,
    TAKES_BOX = TAKES_AGENT | TAKES_CONFIG,
    TAKES_WORDS = 1 << 2,   /* on either side of `--` */
    TAKES_COMMAND = 1 << 3, /* words after `--` */
};

/* A command line that has been read. verb.c frees it. */
struct verb_call {
    struct box_choice choice;
    struct strings words;
    /* These are for the verb to fill in, through choice.h. */
    struct found_box box;
    struct config *config;
};

struct verb {
    const char *name; /* one word or two: "run", "policy check" */
    const char *arguments;
    const char *summary;
    const char *details; /* the rest of --help */
    unsigned grammar;
    const struct verb_option *options; /* or NULL */
    const char *stray_advice;          /* for what it does not know after the box's name; or NULL */
    /* Returns the exit status, -EINVAL_USAGE for bad usage, or another negative errno; `err`
     * describes either. */
    int (*run)(struct verb_call *call, struct error *err);
};

bool asks_for_help(const char *word);
/* argv[0] is the verb's last word. Returns the exit status, and has printed any error. */
int run_verb(const struct verb *verb, int argc, char **argv);

extern const struct verb verb_init;
extern const struct verb verb_run;
extern const struct verb verb_watch;
extern const struct verb verb_allow;
extern const struct verb verb_reload;
extern const struct verb verb_port;
extern const struct verb verb_shell;
extern const struct verb verb_list;
extern const struct verb verb_check;
extern const struct verb verb_log;
extern const struct verb verb_diff;
extern const struct verb verb_undo;
extern const struct verb verb_runs;
extern const struct verb verb_policy_check;
extern const struct verb verb_policy_generate_schema;
extern const struct verb verb_policy_library;
extern const struct verb verb_policy_replay;
extern const struct verb verb_policy_suggest;
extern const struct verb verb_doctor;

enum {
    EINVAL_USAGE = 4096
};
