/* Finds where a box's latest run starts, going back through its file and the parts before it. */
#pragma once

#include "cli/log/reader.h"

/* Gives part 0 if no earlier run is there. */
int latest_run_find(const struct record_source *source, struct record_position *ret) MUST_CHECK;
