/* Who listens on a TCP port, as the kernel tells it. No packet is sent. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum loopback_family {
    LOOPBACK_V4 = 1, /* 127.0.0.1 */
    LOOPBACK_V6 = 2, /* ::1 */
};

/* The addresses at which a connection to `port` could be taken, in the network of `process`. */
unsigned listening_families(pid_t process, uint16_t port);
