/* Prints one path's change on standard output, in the format that `git apply` reads. */
#pragma once

#include "cli/changes/survey.h"

struct patch_style {
    bool is_for_terminal; /* control characters are escaped, and binary content is left out */
    bool is_coloured;
};

/* Prints "# <text>", which `git apply` passes over. */
void patch_print_comment(struct patch_style style, const char *escaped_text);
int patch_print(const struct survey *survey, const struct past_path *entry,
                struct patch_style style, struct error *err) MUST_CHECK;

/* binary_patch.c: the `index` line and the content. A slice with no `ptr` means no file. */
void binary_patch_print(struct slice old, struct slice new);
