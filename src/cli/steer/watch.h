/* What `box watch` shares with its two faces: one for a terminal, and one for a script. */
#pragma once

#include "config/config.h"
#include "supervisor/operator/protocol.h"

struct watch;

static inline bool action_runs_program(enum action action)
{
    return action == ACTION_SHELL_EXEC || action == ACTION_SHELL_SPAWN;
}

/* The strings of these two point into a message, and hold the workload's text. */
struct seen_decision {
    struct request request;
    bool went_ahead;
    enum approval approval;
    const char *rule; /* that denied it, or would have; "" if none did */
};

struct seen_question {
    struct message message;
    int64_t id;
    struct request request;
    const char *command;
    const char *rule, *description; /* of the forbid that asks; "" for a default denial */
    /* On the heap. Each but the first is NULL where there is none. */
    char *resource;
    char *gist; /* of the command, without what an agent wraps it in */
    char *arguments;
    char *permits[2]; /* what "always" adds: for this, and for the wider choice */
    char *wider_choice;
};

struct watch_face {
    void (*begin)(const struct config *config, bool answers);
    void (*decision)(const struct seen_decision *decision);
    void (*question)(struct watch *watch, const struct seen_question *question);
    /* It is no longer among the open ones. */
    void (*settled)(int64_t id, enum approval approval);
    void (*notice)(const char *text);
    void (*input)(struct watch *watch, struct slice bytes);
    /* Called before each wait. Returns how long that may last, or -1. May be NULL. */
    int (*idle_ms)(struct watch *watch);
    void (*end)(void); /* may be NULL */
};

extern const struct watch_face watch_screen, watch_json;

/* The open questions, the oldest first; NULL past the last. */
const struct seen_question *watch_question_at(const struct watch *watch, size_t index);
const struct seen_question *watch_find_question(const struct watch *watch, int64_t id);
void watch_answer(struct watch *watch, const struct seen_question *question, enum approval approval,
                  bool is_wide);
/* Takes input that is made of lines of "ID once|run|always|deny [wider]". */
void watch_take_lines(struct watch *watch, struct slice bytes);
