#pragma once

/* The text of library.dw: the macros that every policy can call. */
extern const char policy_library[];
