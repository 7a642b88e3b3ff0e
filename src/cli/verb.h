/* A verb of the command line. Each lives in a file of its own and is listed in main.c. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

enum {
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2
};

struct verb {
    const char *name; /* one word or two: "run", "policy check" */
    const char *arguments;
    const char *summary;
    const char *details; /* the rest of --help */
    /* argv[0] is the verb's last word, so getopt_long() works as usual. Returns the exit status,
     * -EINVAL_USAGE for bad usage, or another negative errno; `err` describes either. */
    int (*run)(int argc, char **argv, struct error *err);
};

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

/* Describes what getopt_long() has just refused. Its option string must start with ':'. */
int verb_refuse_option(int option, char **argv, struct error *err);
