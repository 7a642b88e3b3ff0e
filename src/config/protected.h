/* The paths that cannot be granted, or only with an announcement. */
#pragma once

#include "config/config.h"

/* Why `list` cannot hold the system path `path`, or NULL if it can. */
const char *protected_system_reason(const char *path, enum grant_list list);

/* Adds the absolute path of each credential store, under $HOME and under the password database's
 * home, in every spelling. A store need not exist. */
void credential_stores_find(const struct config *config, struct strings *stores);
/* A store strictly beneath `path`, or NULL. */
const char *credential_store_beneath(const struct strings *stores, const char *path);
