/* Puts the run's CA where each runtime looks by default, for clients that read no variable. The
 * stores keep the machine's own roots too, since a plain TCP stream shows the real server. */
#pragma once

#include "lib/base/error.h"
#include "lib/view/view.h"

struct runtime;

/* Each store is written when a view first shows its place, under the runtime's lock. */
struct trust_stores {
    bool has_looked;
    struct strings bundle_paths, java_paths; /* canonical, on the host */
    unsigned written;                        /* a bit for each kind of store */
};

/* For a view on a network of the box's, just before view_finish(). */
int view_add_trust(struct view *view, struct runtime *runtime, struct error *err) MUST_CHECK;
