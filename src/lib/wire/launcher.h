/* The messages between the supervisor, the launcher and each sandbox's PID 1. */
#pragma once

#include "lib/view/view.h"
#include "lib/wire/message.h"
#include "lib/wire/program.h"

#define WIRE_MESSAGE_MAX (64 * MIB)

/* Where the shell's view shows the shim. */
#define VIEW_SHIM_PATH "/.box/shim"

enum {
    SANDBOX_GRACE_MS = 1000, /* between SIGTERM and SIGKILL */
    NETWORK_LISTENERS_MAX = 4,
    NAME_SERVER_PORT = 53, /* its socket takes datagrams */
};

/* The back ends, as BOX_BACKEND and the launcher's last argument name them. */
#define BACKEND_AUTO "auto"
#define BACKEND_NAMESPACES "namespaces"
#define BACKEND_TRACED "traced"

/* The coredump_filter that a keeper gives a process which has closed its memory. It selects only
 * shared mappings of persistent memory. */
#define CLOSED_MEMORY_FILTER "00000100"

/* The launcher's socket to the supervisor. */
enum {
    LAUNCHER_FD = 3
};

/* The calls of a command that its mediator has no use for. */
enum untrapped_calls {
    UNTRAPPED_METADATA = 1 << 0,
    UNTRAPPED_EXITS = 1 << 1,
};

/* The host name in a network of the box's. The machine's own name goes on meaning the machine. */
#define BOX_HOST_NAME "strands-box"

enum setup_step {
    STEP_READ,
    STEP_APPLY,
    STEP_ENVIRONMENT,
    STEP_EXEC,
};

enum wire_type {
    /* To the launcher. The first descriptor is the socket on which the new process answers. */
    WIRE_NEW_NETWORK = 1, /* ports */
    WIRE_NEW_SANDBOX,
    WIRE_CONNECT, /* port; and then, on that socket, a network */
    WIRE_STAGE,   /* a directory for the traced back end's files; first, and with no descriptor */

    /* To a PID 1. */
    WIRE_BUILD,        /* Landlock ABI, what is untrapped, directory, view; a socket, the network */
    WIRE_START,        /* on that socket, to the first process: program; its descriptors */
    WIRE_SIGNAL,       /* signal number */
    WIRE_TERMINATE,    /* SIGTERM, then SIGKILL */
    WIRE_FOREGROUND,   /* the terminal */
    WIRE_COVER,        /* path; a socket for the answer */
    WIRE_WRITE_MEMORY, /* process, address, bytes; a socket for the answer, the process's pidfd */
    /* To an environment's PID 1, which answers WIRE_BUILD with WIRE_READY. The command's socket
     * then behaves as that of a PID 1 of its own. */
    WIRE_NEW_COMMAND, /* what is untrapped; the command's socket, and one for WIRE_START */
    WIRE_LET_RUN,     /* a socket for the answer, and a file of the view */
    /* To a keeper, about a thread whose call is being answered. Each starts with that thread and
     * the call's id, and is answered with a number, on the socket that came with the first. */
    WIRE_EXPECT_EXEC, /* the program's device and inode, its loader; a socket of its own */
    /* The call's return address; the socket. Answered at once, and again with the stack pointer
     * when the thread has stopped. The socket closes when it is no longer held. */
    WIRE_HOLD,
    WIRE_CALL,    /* a system call's number and six arguments */
    WIRE_RELEASE, /* result, the errand's socket, what was given last and its flags; no answer */
    WIRE_RESTART, /* the same, with the call's number and first argument after them */

    /* Answers. */
    /* The launcher's first, with whether it is traced and what was refused of namespaces, and its
     * second, with whether it limits processes; a network's, with the namespace and its
     * listeners; a cover's; WIRE_CONNECT's, with the connection. */
    WIRE_READY,
    WIRE_CONFINED, /* its parent's id; root, seccomp listener and a shell's uncovered root */
    WIRE_FAILED,   /* setup_step, errno, text */
    WIRE_STOPPED,  /* signal number */
    WIRE_ENDED,    /* wait status */
};

/* A view's regions go on to the end of the message. */
void wire_put_view(struct buffer *body, const struct view *view);
void wire_get_view(struct message_reader *reader, struct view *view);
void region_put(struct buffer *body, const struct region *value);
void region_get(struct message_reader *reader, struct region *value);

void wire_put_program(struct buffer *body, const struct program *program);
/* The result borrows from `message` and from the two lists, which it fills. */
bool wire_get_program(struct message *message, struct program *program, struct strings *argv,
                      struct strings *environment) MUST_CHECK;

int wire_send_number(int socket, enum wire_type type, int64_t number);
