#include "policy/check/guards.h"

/* Whether `subject` with the attribute `name` is what the guard vouches for. */
static bool guard_covers(struct has_guard guard, const struct node *subject, struct slice name)
{
    for (; slice_equal(value_bytes(guard.has->children[guard.depth]->value), name); guard.depth--) {
        if (guard.depth == 1)
            return node_equal(guard.has->children[0], subject);
        if (subject->kind != NODE_ATTRIBUTE)
            break;
        name = subject->name;
        subject = subject->children[0];
    }
    return false;
}

bool guards_cover(const struct guards *guards, size_t first, const struct node *subject,
                  struct slice name)
{
    for (size_t i = first; i < guards->count; i++)
        if (guard_covers(guards->items[i], subject, name))
            return true;
    return false;
}

/* The expression whose attribute the guard tests. */
static const struct node *guard_subject(const struct guards *guards, struct has_guard guard)
{
    struct node *subject = guard.has->children[0];
    for (size_t i = 1; i < guard.depth; i++) {
        struct node *access = node_new(guards->arena, NODE_ATTRIBUTE, subject->offset);
        access->name = value_bytes(guard.has->children[i]->value);
        node_add(guards->arena, access, subject);
        subject = access;
    }
    return subject;
}

bool guards_hold(const struct guards *guards, size_t first, struct has_guard guard)
{
    return first < guards->count &&
           guards_cover(guards, first, guard_subject(guards, guard),
                        value_bytes(guard.has->children[guard.depth]->value));
}

void guards_add(struct guards *guards, struct has_guard guard)
{
    if (guards->count < GUARDS_MAX)
        guards->items[guards->count++] = guard;
}

struct saved_guards guards_save(struct guards *guards, size_t first)
{
    struct saved_guards saved = { NULL, guards->count - first };
    saved.items = ARENA_ARRAY(guards->arena, struct has_guard, saved.count);
    memcpy(saved.items, &guards->items[first], saved.count * sizeof(struct has_guard));
    guards->count = first;
    return saved;
}

void guards_restore(struct guards *guards, size_t first, struct saved_guards saved, bool intersects)
{
    size_t kept = 0;
    for (size_t i = 0; i < saved.count; i++)
        if (!intersects || guards_hold(guards, first, saved.items[i]))
            saved.items[kept++] = saved.items[i];
    guards->count = first;
    for (size_t i = 0; i < kept; i++)
        guards_add(guards, saved.items[i]);
}
