/* How Box's code inside the shell sandbox speaks to the broker: prctl(SHELL_CALL_OPTION, verb,
 * argument). The filter traps it, so it needs no descriptor and always names its command. */
#pragma once

#include <linux/limits.h>

enum {
    SHELL_CALL_OPTION = 0x426f7821
};

enum shell_call {
    SHELL_CALL_BUILTIN_START = 1, /* argument: the words; fails if refused */
    SHELL_CALL_BUILTIN_END,       /* argument: the status */
    SHELL_CALL_CONNECT,           /* returns a socket to the broker */
    /* The filter answers this one in every sandbox: 0 if Box sees each stat, and else ENOTSUP. */
    SHELL_CALL_TRAPS_METADATA,
    SHELL_CALL_CHILD_KILLED, /* argument: a reaped child's id times 256, plus the signal */
    /* In any sandbox. Argument: a struct meant_exec to fill. Fails unless this process's last exec
     * was led to the shim from another path. */
    SHELL_CALL_MEANT_EXEC,
    /* In any sandbox. Argument: a path. Gives 0 if it is its own real path, or the length of its
     * first part that is missing. Fails where the names must be asked about one by one. */
    SHELL_CALL_IS_CANONICAL,
};

struct meant_exec {
    char path[PATH_MAX]; /* canonical */
    char typed_path[PATH_MAX];
};

/* As the sixth argument, which they do not use, this hands a stat or a readlink to Box. */
enum {
    MARK_FOR_BOX = SHELL_CALL_OPTION,
    MARK_FOR_KEEPER, /* the same for an exec, which the keeper refuses unless Box has made it */
    /* As its mode, this offers the open of a directory to the kernel, if metadata is free. A sixth
     * argument would stay in its register, and mark a later open that nothing repeats. */
    MARK_FOR_KERNEL,
};

/* An open whose flags have only O_DIRECTORY of these can do no more than list. */
#define LISTING_FLAGS_MASK (O_ACCMODE | O_CREAT | O_TRUNC | O_TMPFILE)
