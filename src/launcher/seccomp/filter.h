/* The seccomp filters, compiled when Box is built. */
#pragma once

#include <linux/filter.h>

enum filter_traps {
    /* Hands `connect` to the mediator and refuses Unix datagram sockets. */
    FILTER_TRAP_CONNECT = 1 << 0,
    /* Hands over every call that names a path, exec included. */
    FILTER_TRAP_PATHS = 1 << 1,
    /* Hands over exit_group and shell calls too. Needs FILTER_TRAP_PATHS. */
    FILTER_TRAP_SHELL = 1 << 2,
    FILTER_COUNT = 1 << 3,
};

/* The allow-list with the given traps, besides those that every sandbox has. */
struct sock_fprog filter_program(unsigned traps);
