/* Adds a rule to the end of a box's policy file. */
#pragma once

#include "supervisor/run/sources.h"

struct policy_edit {
    struct sources sources; /* as they are afterwards, but with only the new warnings */
    size_t old_len;         /* the edit left the text up to here alone */
};

static inline void policy_edit_done(struct policy_edit *edit)
{
    sources_done(&edit->sources);
    *edit = (struct policy_edit){ 0 };
}
#define AUTO_POLICY_EDIT AUTO(policy_edit_done)

/* Replaces the file in one step, with `comment` above the rule, unless the result would not load.
 * Returns 0 if the file had the rule already, and 1 if it was added. `edit` must be zeroed. */
int policy_file_add(const char *config_file, const char *comment, const char *rule,
                    struct policy_edit *edit, struct error *err) MUST_CHECK;

/* Whether the file is still as the edit left it. */
bool policy_file_is_unchanged(const struct policy_edit *edit);
/* If so, takes the edit back. */
int policy_file_undo(const struct policy_edit *edit, struct error *err) MUST_CHECK;
