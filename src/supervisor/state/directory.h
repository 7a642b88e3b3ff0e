#pragma once

#include "lib/base/string_list.h"

/* Adds the names in `dir`, which may be an O_PATH descriptor, without `.` and `..`. */
int directory_list(int dir, struct strings *names) MUST_CHECK;
