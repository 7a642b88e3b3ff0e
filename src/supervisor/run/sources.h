/* A box's two files, loaded and checked, with no state created. */
#pragma once

#include "config/config.h"
#include "policy/policy.h"

struct sources {
    struct config *config;
    struct policy *policy;
    struct strings warnings; /* the policy's */
};

/* Call sources_done() on the zeroed `sources` either way. */
int sources_load(struct sources *sources, const char *config_file, struct error *err) MUST_CHECK;
/* Loads `text` as that box's policy. */
int sources_load_policy(const struct config *config, struct slice text, struct strings *warnings,
                        struct policy **ret, struct error *err) MUST_CHECK;
void sources_print_warnings(const struct sources *sources);
void sources_done(struct sources *sources);
