/* What a policy will say about whole trees of files, known before any request is made.
 *
 * Paths here are real ones: absolute and canonical, never spelled with `~`. These functions read
 * nothing that a decision changes, so they need no lock. */
#pragma once

#include "policy/policy.h"
#include "policy/request.h"

/* The two certain answers hold for every history. OUTLOOK_DEPENDS is always a correct answer, and
 * is given whenever `==`, `like` and `contains` on the path do not settle the matter. */
enum outlook {
    OUTLOOK_DEPENDS = 0,
    OUTLOOK_NEVER_PERMITTED,
    OUTLOOK_ALWAYS_PERMITTED, /* as long as the history can be stored */
};

enum extent {
    EXTENT_PATH = 1,    /* the path itself */
    EXTENT_BENEATH = 2, /* every path strictly beneath it */
    EXTENT_TREE = EXTENT_PATH | EXTENT_BENEATH,
};

/* `operations` below is a union of these. Each operation belongs to one action. */
#define FS_OPERATION_BIT(operation) (1u << (operation))
#define FS_EVERY_OPERATION (FS_OPERATION_BIT(FS_OTHER) - 1)
#define FS_METADATA_OPERATIONS (FS_OPERATION_BIT(FS_READ_METADATA) | FS_OPERATION_BIT(FS_READ_LINK))

/* The verdict for each of `operations` on each path of the extent. A caller that would leave
 * requests unasked must also consult policy_observes_files(). */
enum outlook policy_outlook(const struct policy *policy, unsigned operations, const char *path,
                            enum extent extent);

/* Whether a temporal rule may see a request or an outcome of one of `operations` in the extent.
 * Denied requests are events too. */
bool policy_observes_files(const struct policy *policy, unsigned operations, const char *path,
                           enum extent extent);

/* Whether a temporal rule may see how a request of one of the fixed actions has ended. */
bool policy_observes_outcomes(const struct policy *policy, enum action action);

/* Lists where the permits' literals point: every path on which one of `operations` can be permitted
 * is one of `paths`, or is at or beneath one of `trees`. Entries may nest, need not exist, and may
 * be forbidden, so ask policy_outlook() about each. The pattern "~/app*" gives the home as a tree,
 * and a permit that names no path gives "/". */
void policy_list_permitted(const struct policy *policy, unsigned operations, struct strings *trees,
                           struct strings *paths);
