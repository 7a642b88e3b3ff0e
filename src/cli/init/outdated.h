/* Boxes that version 0.1 of `box init` wrote, which lack protections that it writes today. */
#pragma once
#include <stdbool.h>

#include "lib/base/macros.h"

/* Tells how to renew such a box, unless it `heeds_note` and that is noted as told. Returns the heap
 * path of the note for outdated_note_told(), or NULL if nothing was said. */
char *outdated_tell(const char *config_file, bool heeds_note) MUST_CHECK;
/* Takes NULL. The note lies in `box_dir`, which the box must have made by now. */
void outdated_note_told(const char *note);
