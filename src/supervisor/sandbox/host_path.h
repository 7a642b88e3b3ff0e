/* Adds files of the host to a view, so that they are found by the names that programs use. */
#pragma once

#include "lib/view/view.h"

/* Adds each symbolic link met on the way to `spelled`, and returns the canonical heap path, or NULL
 * if nothing is there. */
char *view_add_links_to(struct view *view, const char *spelled) MUST_CHECK;

/* The same, and adds what it finds as a region like `like`. Returns whether there was anything. */
bool view_add_host_path(struct view *view, const char *spelled, struct region like);
