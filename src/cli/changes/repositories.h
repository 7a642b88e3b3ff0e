/* A commit, a branch or an index that was made outside a run can refer to the objects that the run
 * added to git. Without them, the whole repository would be corrupt. */
#pragma once

#include "cli/changes/survey.h"

/* Takes back the choice of such objects, and says so. Also marks the refs that were packed outside
 * the run as newer. Call it after survey_take(). */
void repositories_spare_objects(struct survey *survey, bool is_forced);
