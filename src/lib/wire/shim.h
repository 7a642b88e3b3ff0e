/* The messages between the shim and the broker. The broker trusts none of what it is sent. */
#pragma once

#include <stdint.h>

#include "lib/base/macros.h"

/* Above the 6 MiB that the kernel lets arguments and environment take. */
#define SHIM_MESSAGE_MAX (8 * MIB)

/* From box_dir. */
#define SHIM_SOCKET_PATH "run/box.sock"
/* A link to it in the agent's sandbox, for when that path is too long for an address. */
#define SHIM_SOCKET_LINK "/dev/box.sock"

enum shim_message {
    /* The shim's first message. Both carry: the shim's own path, the path as typed, argv, the
     * environment, the working directory, whether descriptor 0 is a terminal made for this command,
     * and its inheritance. */
    SHIM_RUN_ALIAS = 1,
    SHIM_RUN_STAND_IN,
    SHIM_SIGNAL, /* signal number */

    /* The broker's one answer. */
    SHIM_ENDED,       /* wait status */
    SHIM_REFUSED,     /* exit status, text for stderr */
    SHIM_INTERPRET,   /* the file is a script for a shell program: run its `#!` line */
    SHIM_RUN_BENEATH, /* no table takes these words: run the file that the stand-in covers */

    /* Before the answer, to an MCP server's alias: a socket to copy stdin and stdout through. */
    SHIM_RELAY,
    /* To a shell's alias: struct shell_limits, as bytes. It sends its request again, and holds the
     * command to them. That binds the command, which cannot reach the alias, and not the agent. */
    SHIM_METER,
};

/* Of one command. Zero is no limit. */
struct shell_limits {
    int64_t timeout_s, input_bytes, output_bytes, stdin_bytes;
};

enum {
    STATUS_TIMED_OUT = 124,
    STATUS_BOX_FAILED = 125,
    STATUS_REFUSED = 126,
    STATUS_NOT_FOUND = 127,
};

/* The builtins that raise shell:exec, as X(identifier, name). */
#define SHELL_DECIDED_BUILTINS(X) \
    X(cd, "cd")                   \
    X(echo, "echo")               \
    X(fail, "false")              \
    X(kill, "kill")               \
    X(popd, "popd")               \
    X(printf, "printf")           \
    X(pushd, "pushd")             \
    X(pwd, "pwd")                 \
    X(test, "test")               \
    X(bracket, "[")               \
    X(succeed, "true")            \
    X(type, "type")               \
    X(ulimit, "ulimit")           \
    X(umask, "umask")
