#pragma once

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Calls `cleanup` with the variable's address when it leaves scope. */
#define AUTO(cleanup_function) __attribute__((cleanup(cleanup_function)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
