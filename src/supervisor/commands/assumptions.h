/* All that the commands' sandbox takes from the policy once, when it is built. Everything else is
 * asked anew each time.  */
#pragma once

#include "policy/policy.h"
#include "supervisor/commands/runtime.h"

struct assumptions {
    struct strings decided_trees; /* of the operator's home, nothing else is in the view */
    unsigned untrapped;           /* of enum untrapped_calls */
};

/* `ret` must be zeroed. */
void assumptions_make(const struct runtime *runtime, const struct policy *policy,
                      struct assumptions *ret);
void assumptions_done(struct assumptions *assumptions);

/* How well a sandbox that was built on some assumptions serves another policy. */
enum fit {
    FITS_NOT = 0,
    FITS_BUT_FOR_VIEW, /* it is safe, but leaves out a directory that the policy opens */
    FITS_LOOSELY,      /* it shows or traps more than it needs to */
    FITS_EXACTLY,
};

enum fit assumptions_fit(const struct runtime *runtime, const struct assumptions *assumed,
                         const struct policy *policy);
/* Whether `policy` opens a directory that is not in the view, and that `earlier` did not open. */
bool assumptions_lack_more(const struct runtime *runtime, const struct assumptions *assumed,
                           const struct policy *policy, const struct policy *earlier);
