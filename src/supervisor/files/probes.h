/* The files that programs look for of their own accord as they start. */
#pragma once

#include <stdbool.h>

bool is_start_up_probe(const char *program, const char *path);
