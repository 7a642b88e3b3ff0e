/* Takes the credentials out of a package manager's settings. No I/O. Results are heap strings. */
#pragma once

#include "lib/base/slice.h"
#include "lib/base/string_list.h"

/* Whether `text`, apart from its URLs, has a word such as "token" or "password". */
bool settings_mention_secret(const char *text);
/* `text` with each URL's user name, password and query removed. */
char *settings_remove_logins(const char *text) MUST_CHECK;

/* Copies the file `name`, of `key = value` or `key: value` entries, as in INI, TOML and simple
 * YAML. It leaves out comments, logins in URLs, each entry that mentions a secret, and each whose
 * key or `section.key` matches one of the fnmatch(3) patterns `dropped`. */
char *settings_filter(const char *name, struct slice text, const struct strings *dropped,
                      bool *ret_had_secret) MUST_CHECK;
