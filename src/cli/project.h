/* The project that the working directory is in, and the boxes that `box init` has made for it.
 *
 * A box's *label* is its agent's name, followed by `.NAME` if it was given a --name. Its files lie
 * in <configuration>/<project>-<label>. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/string_list.h"

#define CONFIG_NAME "box.toml"

/* All paths are canonical. */
struct project {
    char *home;
    char *configuration; /* $XDG_CONFIG_HOME/box */
    char *directory;     /* the working directory */
    char *top;           /* of the repository that holds it, or else the same */
};

/* Call project_done() on the zeroed `project` either way. */
int project_locate(struct project *project, struct error *err) MUST_CHECK;
void project_done(struct project *project);
/* False for the home, for what holds it, and for the system's directories. */
bool can_be_project(const struct project *project, const char *directory);

/* Which box a command line means. Each member may be NULL. */
struct box_choice {
    const char *config_file, *agent, *name;
};

/* These return heap strings. */
char *box_choice_label(const struct box_choice *choice) MUST_CHECK;
/* The folder of the project's box, which need not exist, and is no other project's. */
char *project_box_folder(const struct project *project, const char *label) MUST_CHECK;
/* What goes in `name`. */
char *project_box_name(const struct project *project, const char *label) MUST_CHECK;

struct found_box {
    char *config_file;
    char *words;              /* what chooses it on a command line */
    char *top, *agent, *name; /* NULL where they were not used to find it */
    bool has_rivals;          /* the choice fitted others too, and this one ran last */
};
/* Its `words` on the heap, for a verb whose plain words are paths. */
char *found_box_as_options(const struct found_box *box) MUST_CHECK;

/* Looks from the working directory up to the top of its repository, and fills the zeroed `box`.
 * False if there is none. */
bool project_find_box(const struct project *project, const struct box_choice *choice,
                      struct found_box *box);
/* The same, for the projects that this one lies in. */
bool project_find_outer_box(const struct project *project, const struct box_choice *choice,
                            struct found_box *box);
void found_box_done(struct found_box *box);
