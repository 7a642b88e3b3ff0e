/* A file in memory that a program gets in place of a real one. Its name says which. */
#pragma once

/* The device and the inode follow, in decimal, each after a colon. */
#define FILE_COPY_NAME "box-copy"

/* A file has this access time, in 2037, while its copy may be ahead of it. */
#define FILE_DRAFTED_ACCESS_TIME 0x7fb0b0b0
