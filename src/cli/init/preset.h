/* Presets: the TOML files that describe an agent or a toolchain. docs/presets.md has the format. */
#pragma once

#include "cli/project.h"
#include "config/toml.h"

enum preset_kind {
    PRESET_AGENT,
    PRESET_TOOLCHAIN,
};

struct preset {
    char *name;
    char *file;
    struct toml_node root;
};

/* Adds the names of Box's presets and the user's, sorted. */
int preset_list(const struct project *project, enum preset_kind kind, struct strings *names,
                struct error *err) MUST_CHECK;
/* Reads the user's preset of that name or else Box's, and checks its form. Call preset_done() on
 * the zeroed `preset` either way. */
int preset_load(const struct project *project, enum preset_kind kind, const char *name,
                struct preset *preset, struct error *err) MUST_CHECK;
void preset_done(struct preset *preset);
