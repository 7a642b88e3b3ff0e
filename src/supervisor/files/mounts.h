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

/* In an environment the mediator looks paths up in a copy of the view. This reaches the mounts that
 * the workload has, where nothing of a decided tree runs before it has been permitted. */
int mounts_open_live(const struct mediator *mediator, const char *path, int flags) MUST_CHECK;
/* Moves target->fd there if it is a directory, through which any file beneath could be run. */
int mounts_move_to_live(const struct mediator *mediator, struct target *target) MUST_CHECK;

/* The region of a file that the view leaves out. */
extern const struct region mounts_left_out;

/* Whether the region may be changed, but not through its mount in the view. */
bool mounts_need_host(const struct region *region);

/* Whatever the host has at a canonical path now. */
int mounts_open_host(const char *path) MUST_CHECK;
/* The target's own object on the host, or CHANGED_MEANWHILE. */
int mounts_open_on_host(const struct target *target) MUST_CHECK;
/* Makes target->fd one through which the object can be changed. */
int mounts_make_writable(struct target *target) MUST_CHECK;
/* The directory in which the target's name can be made or removed. */
int mounts_open_parent(const struct mediator *mediator, const struct target *target) MUST_CHECK;
