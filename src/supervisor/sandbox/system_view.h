/* The parts of a view that Box adds to what a table grants. */
#pragma once

#include "lib/view/view.h"

enum {
    ACCESS_READ_TREE = ACCESS_STAT | ACCESS_LIST | ACCESS_READ,
    ACCESS_RUN_FILE = ACCESS_STAT | ACCESS_READ | ACCESS_EXEC,
};

struct minimum {
    const char *certificate; /* trust/cert.pem */
    const char *preloaded;   /* optional: a library for every dynamically linked program */
    const char *user;        /* NULL for "strands-box" */
    const char *home;
    const char *login_shell;
    bool shares_tmp;       /* the agent and the shell do */
    bool shares_terminals; /* the agent and an environment do, so that each terminal has a name */
    bool shares_host_network;
};

/* What every process gets: devices, /proc, a private /tmp, time zones and a made-up /etc. */
void view_add_minimum(struct view *view, const struct minimum *minimum);
/* The system's programs and libraries, and the public files of /etc that they need. */
void view_add_system(struct view *view);

/* The operator's name in the password database, as a heap string; or NULL. */
char *system_user_name(void) MUST_CHECK;

/* Adds each symbolic link met on the way to `spelled`, and returns the canonical heap path, or NULL
 * if nothing is there. */
char *view_add_links_to(struct view *view, const char *spelled) MUST_CHECK;
/* The same, and adds what it finds as a region like `like`. */
void view_add_host_path(struct view *view, const char *spelled, struct region like);
/* A directory that can be entered and no more, unless something else shows it. */
void view_add_entry(struct view *view, const char *path);
void view_add_link(struct view *view, const char *path, const char *target);
void view_add_text(struct view *view, const char *path, const char *text);
void view_add_borrowed(struct view *view, const char *path, const char *source, unsigned access);

/* A mount point can be renamed from a sandbox in which it is none, and the mount goes with it. So
 * two views that share /tmp must have the same names mounted there. */
void view_pin_shared_names(struct view *view, const struct view *other);

/* Takes canonical `path` out of the system's trees, if it lies in one and under no grant. */
void view_conceal(struct view *view, const char *path);

/* The disclosure's lines for the runtime minimum of a process. */
void system_view_describe(bool has_system, struct strings *lines);
