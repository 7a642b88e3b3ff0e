/* What the presets of agents and of toolchains have in common. */
#pragma once

#include "cli/init/plan.h"

/* Fills the empty `values` for the templates of `preset`. `program` may be NULL. Returns false if
 * the preset has `roots` and none is there. */
bool additions_find_values(const struct plan *plan, const struct preset *preset,
                           const char *program, struct strings *values);
/* Adds the variables and files that one of a preset's tables gives. */
void additions_apply(struct plan *plan, const struct toml_node *table,
                     const struct strings *values);
