/* The two ways to a path: through the view's mounts, and through the host's. A tree under policy is
 * read-only in the view, so changes to it go through the host. Everything returned is O_PATH, and
 * was reached without following a link. */
#pragma once

#include "supervisor/files/target.h"

/* `path` is canonical; the root may be "". */
int mounts_open_in_view(const struct mediator *mediator, const char *path) MUST_CHECK;
/* Turns the kernel's name for a file, `len` long or an errno, into the view's. Returns the same. */
int mounts_name_in_view(const struct mediator *mediator, int len, char path[PATH_MAX]) MUST_CHECK;
/* The file beneath the stand-in that covers `target`. Never the host's mount of it, which is
 * writable, and which a descriptor would carry to any sandbox that it is passed to. */
int mounts_open_uncovered(const struct mediator *mediator, const struct target *target) MUST_CHECK;

/* The region of a file that the view leaves out, and the host's object at such a path. */
extern const struct region mounts_left_out;
int mounts_open_left_out(const char *path) MUST_CHECK;

/* Whether the region may be changed, but not through its mount in the view. */
bool mounts_need_host(const struct region *region);

/* Whatever the host has at a canonical path now. */
int mounts_open_name_on_host(const char *path) MUST_CHECK;
/* The target's own object on the host, or CHANGED_MEANWHILE. */
int mounts_open_on_host(const struct target *target) MUST_CHECK;
/* Makes target->fd one through which the object can be changed. */
int mounts_make_writable(struct target *target) MUST_CHECK;
/* The directory in which the target's name can be made or removed. */
int mounts_open_parent(const struct mediator *mediator, const struct target *target) MUST_CHECK;
