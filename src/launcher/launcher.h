/* The parts of box-launcher. Each runs in a process of its own, and a failure ends that process
 * after telling the supervisor why. */
#pragma once

#include <stdnoreturn.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/view/layout.h"
#include "lib/wire/launcher.h"

/* The launcher's root. Sandboxes start from a copy of it and end up seeing none of it. */
#define STAGE_HOST "/host"       /* the host's whole tree */
#define STAGE_SCRATCH "/scratch" /* the tmpfs that holds every private tree */
#define STAGE_SHARED STAGE_SCRATCH "/shared"
#define STAGE_COVER_FILE "/cover" /* unreadable nodes for `deny` entries */
#define STAGE_COVER_DIR "/cover.d"
#define STAGE_TERMINALS "/terminals"
#define STAGE_VIEW "/view" /* where a view is put together */

enum {
    /* A made-up directory can be entered, not listed, whatever rights pass down to it. */
    MODE_ENTER_ONLY = 0111,
    MODE_LISTABLE = 0555,
    MODE_PRIVATE_TREE = 01777,
};

/* The socket to the supervisor, in whichever process this is. */
extern int control_socket;

/* Sends WIRE_FAILED, with errno, and exits. */
noreturn void fail(enum setup_step step, const char *format, ...) PRINTF_LIKE(2);
/* Sends the same on `socket`, with `cause` as the errno, and returns. */
void report_failure(int socket, enum setup_step step, const char *what, int cause);
/* Yields `result`, or fails if it is negative. */
#define must(result, ...)                  \
    __extension__({                        \
        long result_ = (result);           \
        if (result_ < 0)                   \
            fail(STEP_APPLY, __VA_ARGS__); \
        (int)result_;                      \
    })

/* Call it after any change of credentials, which would undo it. */
void launcher_tie_to_supervisor(void);

/* What to say when a fork has failed. */
const char *fork_failure(const char *otherwise);

/* network.c */
noreturn void network_main(struct message_reader *ports);
noreturn void network_connect_main(struct message_reader *order);
/* For a network that is a namespace. */
int network_make(void);
int network_listen(int network, uint16_t port);
int network_connect(int network, sa_family_t family, uint16_t port);

/* mounts.c */
/* A new /proc, for this PID namespace. `old` is where the host's is. */
int mounts_make_proc(const char *old);
void mounts_build_stage(int64_t scratch_bytes);
/* Builds the view and makes it the root. For commands, returns a copy of it that later mounts do
 * not reach; otherwise -1. */
int mounts_enter_view(const struct view *view);
/* Opens a region's source in the host's tree at `host`. Fails unless it is still what was judged.
 */
int region_open_source(const struct region *region, const char *host, struct stat *ret_status);
/* Makes the link, directory or file that stands for a region. `mode` is a directory's. */
int region_make_node(const struct region *region, int dir, const char *name, mode_t mode);
int mounts_cover_with_shim(const char *path) MUST_CHECK;
int mounts_let_run(int file) MUST_CHECK;

/* scratch.c */
/* Keeps the private trees in `path`, which is emptied, and no longer in STAGE_SCRATCH. */
void scratch_move(const char *path);
/* Removes them all. */
void scratch_clear(void);
/* In a PID 1: makes a directory for a private tree, and returns its heap path. NULL sets errno. */
char *scratch_make_tree(void);
/* In the launcher: after each PID 1 is forked, and after any child has ended. */
void scratch_assign(pid_t pid1);
void scratch_release(pid_t pid1);

/* process_limit.c. Call it inside the user namespace, whose ceiling is the limit of its creator.
 * It may return in another process. False if this kernel cannot limit this operator. */
bool process_limit_apply(int64_t most);

/* landlock.c */
int landlock_build(const struct view *view, int abi, bool shares_host_network);
/* A ruleset that allows nothing but to run what the view lets run. */
int landlock_build_for_exec(const struct view_layout *layout, int abi);
/* Where the kernel can, keeps this process and its descendants from signalling any other. */
void landlock_scope_signals(int abi);
void landlock_allow_reopening(int ruleset, int abi, int fd);

/* pid1.c */
noreturn void init_main(int children);

/* confine.c */
struct enclosure {
    int landlock_abi;
    int ruleset;
    enum sandbox_profile profile;
    unsigned traps;
    unsigned untrapped; /* of enum untrapped_calls */
    int root;           /* of the view, or of its layout */
    int uncovered_root;
    int start_socket;
};
noreturn void confine_and_run(const struct enclosure *enclosure);
