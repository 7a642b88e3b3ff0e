#pragma once

#include <stddef.h>

/* Fills `bytes` from the kernel's generator, or ends the process. */
void random_bytes(void *bytes, size_t len);
/* Writes `size - 1` random lowercase hex digits and a NUL. */
void random_hex(char *text, size_t size);
