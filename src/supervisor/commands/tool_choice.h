/* Which sandbox a spawned program gets, and the name by which policy knows it. */
#pragma once

#include "config/process.h"

struct spawned_program {
    const char *path;       /* canonical */
    const char *typed_path; /* as it was given to exec */
    const struct strings *argv;
};

enum choice_kind {
    CHOICE_NO_TABLE,  /* nothing covers the program */
    CHOICE_NO_PREFIX, /* tables name it, but not by this name or with these arguments */
    CHOICE_TABLE,
    CHOICE_EXEC_ENTRY,
};

/* The strings are borrowed from the tables or from the spawned program. */
struct tool_choice {
    enum choice_kind kind;
    const struct process *process; /* NULL unless something covers the program */
    const char *name;
};

struct tool_choice tool_choose(const struct processes *processes,
                               const struct spawned_program *program);

/* The name by which policy knows a program that no `exec` entry covers. */
const char *program_true_name(const struct processes *processes,
                              const struct spawned_program *program);

bool tool_names_program(const struct processes *processes, const char *path);
/* Whether canonical `path` lies under one of the agent's `exec` entries, and under no `deny`. */
bool agent_may_run(const struct process *agent, const char *path);
/* Where a tool runs, when it is started in canonical `directory`. */
const char *tool_directory(const struct process *process, const char *directory);
/* Refuses a directory that the tool's sandbox has no place for. */
int tool_check_directory(const struct processes *processes, const struct process *process,
                         const char *directory, struct error *err) MUST_CHECK;

/* Appends why no tool runs the program, and a table that would. The text is safe to show. */
void tool_explain_refusal(const struct processes *processes, const struct spawned_program *program,
                          const struct tool_choice *choice, struct buffer *text);
