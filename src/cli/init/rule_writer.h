/* Writes rules whose clauses have the form `when { a || b || ... }`. What was found on the host
 * goes only into literals, never into a comment. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/string_list.h"

#define ACTION(name) "Box::Action::\"" name "\""
#define CHANGES ACTION("fs:write") ", " ACTION("fs:delete") ", " ACTION("fs:move")
#define ON_ONE(name) "(principal, action == " ACTION(name) ", resource)"
#define ON_CHANGES "(principal,\n  action in [" CHANGES "],\n  resource)"
#define ON_FILES "(principal,\n  action in [" ACTION("fs:read") ",\n    " CHANGES "],\n  resource)"

struct rule_writer {
    struct buffer *out;
    const char *home;
    const char *keyword; /* of a clause that has no term yet */
    bool is_open;
};

/* Writes `head`, and begins a `when` clause. */
void begin_rule(struct rule_writer *writer, const char *head);
/* A clause that gets no term is left out. */
void begin_clause(struct rule_writer *writer, const char *keyword);
/* The caller then writes the term. */
void begin_term(struct rule_writer *writer);
void end_rule(struct rule_writer *writer);

/* `path` is text, and `pattern` continues it. No literal can spell a stray byte, so a wildcard
 * stands for it: such a path appears only in a `forbid`. */
void match_pattern(struct rule_writer *writer, const char *path, const char *pattern);
/* The literal alone. */
void append_pattern(struct rule_writer *writer, const char *path, const char *pattern);
void match_name(struct rule_writer *writer, const char *path);
void match_tree(struct rule_writer *writer, const char *path);
void match_trees(struct rule_writer *writer, const struct strings *paths);
void match_operation(struct rule_writer *writer, const char *type, const char *name);
