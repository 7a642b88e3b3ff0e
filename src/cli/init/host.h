/* Looking at the operator's machine. */
#pragma once

#include <stdbool.h>

/* The operator's variable, or NULL if it is unset or blank. */
const char *operator_variable(const char *name);
/* The heap path of `name` on the operator's PATH, or NULL. `avoided` is a tree or NULL. */
char *find_program(const char *name, const char *avoided);
bool has_entry(const char *directory, const char *name);
