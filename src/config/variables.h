/* Which environment variables are Box's business. */
#pragma once

#include <stdbool.h>

#include "lib/base/string_list.h"

bool variable_name_is_valid(const char *name);

/* Each takes a name, or a NAME=value entry. */
bool variable_is_loader_hook(const char *name);
bool variable_is_of_gateway(const char *name); /* the proxy's and the CA's */
bool variable_is_hook(const char *name);       /* of a loader or an interpreter */
bool variable_is_set_by_box(const char *name);
/* Any of those, HOME or PATH: what neither a secret nor a preset may name. */
bool variable_is_reserved(const char *name);

/* Takes a name. */
bool variable_can_be_inherited(const char *name);

/* These add Box's own variables to a list of NAME=value. */
void variables_add_gateway(struct strings *list, const char *proxy_url, const char *certificate);
void variables_add_certificate_overrides(struct strings *list, const char *certificate);
void variables_add_receiver(struct strings *list, unsigned port);
/* `patterns` are those of an `inherit_env`. */
bool variable_matches_any(const struct strings *patterns, const char *name);
