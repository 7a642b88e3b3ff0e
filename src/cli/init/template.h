/* A preset's strings, in which ${NAME} is the operator's variable, ${name} is one of a few values
 * that Box has found, and $${ is ${ itself. A leading ~/ is the operator's home. */
#pragma once

#include "config/toml.h"
#include "lib/base/string_list.h"

int template_check(const char *template, struct error *err) MUST_CHECK;

/* These take a list of name=value, and return a heap string, or NULL if a variable is not set. */
char *template_expand(const char *template, const struct strings *values) MUST_CHECK;
/* `node` is a template, or an array of them of which the first that can be expanded counts. */
char *template_expand_first(const struct toml_node *node, const struct strings *values) MUST_CHECK;

/* Adds each of them that can be expanded. `node` may be NULL. */
void template_expand_all(const struct toml_node *node, const struct strings *values,
                         struct strings *results);
