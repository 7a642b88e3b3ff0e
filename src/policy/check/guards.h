/* The `has` tests that are known to be true at a point of an expression. They form a stack, and
 * `first` limits a function to those from that index on. */
#pragma once

#include "policy/syntax/tree.h"

enum {
    GUARDS_MAX = 1024 /* that hold at once; further ones make nothing safe */
};

/* The first `depth` names of a `has` are present. */
struct has_guard {
    const struct node *has;
    size_t depth;
};

struct guards {
    struct has_guard *items; /* room for GUARDS_MAX */
    size_t count;
    struct arena *arena;
};

/* The guards that one alternative left, set aside while the next is typed. */
struct saved_guards {
    struct has_guard *items;
    size_t count;
};

/* Whether `subject` is known to have the attribute `name`. */
bool guards_cover(const struct guards *guards, size_t first, const struct node *subject,
                  struct slice name);
bool guards_hold(const struct guards *guards, size_t first, struct has_guard guard);
void guards_add(struct guards *guards, struct has_guard guard);

struct saved_guards guards_save(struct guards *guards, size_t first);
/* Replaces the guards with the saved ones, or only with those that are in both. */
void guards_restore(struct guards *guards, size_t first, struct saved_guards saved,
                    bool intersects);
