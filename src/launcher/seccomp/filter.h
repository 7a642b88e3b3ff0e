/* The seccomp filters, compiled when Box is built. */
#pragma once

#include "lib/seccomp/table.h"

enum filter_traps {
    /* Hands `connect` to the mediator and refuses Unix datagram sockets. */
    FILTER_TRAP_CONNECT = 1 << 0,
    /* Hands over every call that names a path, exec included. */
    FILTER_TRAP_PATHS = 1 << 1,
    /* Hands over exit_group and shell calls too. Needs FILTER_TRAP_PATHS. */
    FILTER_TRAP_SHELL = 1 << 2,
    /* These two take back part of the above: stat, readlink, most of access and a marked open of a
     * directory; exit_group. */
    FILTER_FREE_METADATA = 1 << 3,
    FILTER_FREE_EXITS = 1 << 4,
    /* Lets `ss` list the sockets of the sandbox's own network. */
    FILTER_LIST_SOCKETS = 1 << 5,
    /* Hands over open and openat, which FILTER_TRAP_PATHS does too. */
    FILTER_TRAP_OPENS = 1 << 6,
    /* For a sandbox with no namespaces. Its keeper checks each call that names a process. */
    FILTER_TRACED = 1 << 7,
    /* And its TCP sockets are Unix sockets in disguise. */
    FILTER_DISGUISE = 1 << 8,
    FILTER_COUNT = 1 << 9,
};

/* What FILTER_TRACED needs. */
enum {
    FILTER_TRACED_SET = FILTER_TRACED | FILTER_TRAP_PATHS | FILTER_TRAP_CONNECT
};
