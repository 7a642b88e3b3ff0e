/* A sealed file in memory that a program gets in place of a real one. Its name says which. */
#pragma once

/* The device and the inode follow, in decimal, each after a colon. */
#define FILE_COPY_NAME "box-copy"
