/* A box's state directory. Open it, open the history, then commit: a run that is killed at any
 * point leaves a box that starts. */
#pragma once

#include "config/config.h"

enum {
    BOX_ID_SIZE = sizeof("box-0123456789abcdef"),
    BOX_DIR_BYTES_MAX = 480, /* SQLite opens no path longer than 504 bytes */
};

struct box_folder {
    char *path;
    int fd;
};

struct box_dir {
    char id[BOX_ID_SIZE];
    bool is_committed; /* an earlier run made the history, so it must be there */
    struct box_folder root, bin, run, trust, private;
    int lock;
    bool is_live;
};

/* Creates or checks the directory, locks it, and stores the record and the policy's copy. Unless it
 * is `quiet`, it says if the record is new or changed. */
int box_dir_open(const struct config *config, bool quiet, struct box_dir **ret, struct error *err)
    MUST_CHECK;
/* Removes live.json and unlocks. Accepts NULL. */
void box_dir_free(struct box_dir *box);

/* The refusals of box_dir_open(), bar that of a running box, with nothing created. */
int box_dir_check(const struct config *config, bool *ret_is_committed, struct error *err)
    MUST_CHECK;

/* Keeps a copy of the policy that is in force. */
int box_dir_store_policy(const struct box_dir *box, struct slice text, struct error *err)
    MUST_CHECK;

/* Call once the history exists. */
int box_dir_commit(struct box_dir *box, struct error *err) MUST_CHECK;
int box_dir_mark_live(struct box_dir *box, unsigned proxy_port, struct error *err) MUST_CHECK;

/* Leaves in bin/ exactly `names`, each a link to one copy of the program at `shim`. */
int box_dir_install_aliases(const struct box_dir *box, const char *shim,
                            const struct strings *names, struct error *err) MUST_CHECK;
