/* The inside of a loaded policy, for the files of this folder. */
#pragma once

#include <stdatomic.h>

#include "policy/catalog.h"
#include "policy/decide.h"
#include "policy/report.h"

struct rule_list {
    const struct rule **rules; /* in file order */
    size_t count;
};

struct indexed_action {
    struct map_entry entry;
    struct rule_list list;
};

struct server {
    const char *name;
    const char *space;
    struct catalog *catalog;
    bool was_withdrawn;
    struct rule_list named_by;
};

struct policy {
    atomic_size_t holders;
    struct arena arena;
    const char *path;
    const char *home; /* canonical; "/" if there is none */
    struct slice source;
    struct document document;
    struct map actions; /* of indexed_action, by entity */
    struct rule_list any_action;
    struct server *servers;
    size_t server_count;
    size_t *awaited_catalogs; /* by rule */
    struct monitor *monitor;
    bool reads_roles;

    struct arena scratch; /* these last one decision */
    const struct rule **forbids, **permits;
};

/* Sets `err` to `lead`, the findings, `tail` and the places. */
int policy_refuse(const struct policy *policy, const struct report *report, const char *lead,
                  const char *tail, struct error *err);
