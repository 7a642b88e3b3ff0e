/* Looking at the operator's machine. Each `char *` result is a heap string. */
#pragma once

#include "lib/base/slice.h"
#include "lib/base/string_list.h"

/* The operator's variable, or NULL if it is unset or blank. */
const char *operator_variable(const char *name);
/* `name` in the XDG base directory that `variable` names, or else in `fallback` of the home. */
char *xdg_path(const char *variable, const char *home, const char *fallback, const char *name);

/* Whether `path`, or a link on its way, is in `tree`: what it names is then the tree's choice. */
bool leads_through(const char *path, const char *tree);
/* An entry of PATH as a later terminal can use it. */
char *lasting_directory(const char *entry);
/* `name` on the operator's PATH, or NULL. It does not lead through `avoided`, a tree or NULL. */
char *find_program(const char *name, const char *avoided);
/* Adds the paths in `directory` that match `pattern`, which may have wildcards and braces. */
void find_matches(const char *directory, const char *pattern, struct strings *paths);

/* Whether the file, which is no link, starts with `text`, or with `is_whole` holds nothing else. */
bool file_holds(int folder, const char *name, struct slice text, bool is_whole);
