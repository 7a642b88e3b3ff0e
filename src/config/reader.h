/* What the readers of box.toml's tables share. Private to this folder. */
#pragma once

#include <errno.h>

#include "config/config.h"
#include "config/toml.h"

#define ASCII_DIGITS "0123456789"
#define ASCII_ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" ASCII_DIGITS
#define NATIVE_POLICY_KEY "native-filesystem-policy"
#define UNSUPPORTED "Box does not support Strands Box's "
#define COMPONENT_RULE "one component of A-Z a-z 0-9 . _ -"

struct reader {
    struct config *config;
    struct error *err;
    const char *opening; /* of this table's refusals, or NULL */
};

/* "<opening>: <reason> (<file>:<line>)". Yields -EINVAL. */
#define refuse(reader, node, ...) \
    (error_describe((reader)->err, __VA_ARGS__), reader_locate(reader, node), -EINVAL)
void reader_locate(const struct reader *reader, const struct toml_node *node);

struct key_rule {
    const char *name;    /* NULL ends a list of rules */
    enum toml_type type; /* an array holds strings, and TOML_OTHER takes anything */
    bool required;
};

/* Refuses a node that is no table, and any unknown, mistyped or missing key. */
int reader_check_keys(const struct reader *reader, const struct toml_node *table,
                      const struct key_rule *rules) MUST_CHECK;
int reader_check_type(const struct reader *reader, const struct toml_node *node,
                      enum toml_type type) MUST_CHECK;

/* NULL if the key, or the table, is absent. */
const struct toml_node *table_get(const struct toml_node *table, const char *key);
const char *table_string(const struct toml_node *table, const char *key, const char *otherwise);

/* Whether the key is there, and true. */
bool table_flag(const struct toml_node *table, const char *key);

/* `parent` is a table, an array or NULL. */
#define FOR_EACH_CHILD(child, parent)                                                        \
    for (const struct toml_node *child##_parent = (parent),                                  \
                                *(child) = child##_parent ? child##_parent->children : NULL; \
         (child) && (child) < child##_parent->children + child##_parent->count; (child)++)

/* Refuses more than `max` children, which are called `noun`. `node` may be NULL. */
int reader_check_count(const struct reader *reader, const struct toml_node *node, size_t max,
                       const char *noun) MUST_CHECK;

/* Takes a heap string, or NULL, which then lasts as long as the configuration. */
char *reader_keep(const struct reader *reader, char *text);

/* The index in the NULL-terminated `words` of the string `node`; 0 if `node` is NULL. */
int reader_choose(const struct reader *reader, const struct toml_node *node, const char *key,
                  const char *const *words) MUST_CHECK;

/* Whether `text` is not empty and holds only `allowed` bytes. */
bool consists_of(const char *text, const char *allowed);
bool has_control_character(const char *text);
/* A name that is safe as one component of a path. */
bool is_component(const char *text);
/* To end a refusal of `path` with, where `~` is not expanded. */
const char *tilde_hint(const char *path);

/* Each adds what the named `table` declares to the configuration. */
int read_agent(const struct reader *outer, const struct toml_node *table) MUST_CHECK;
int read_shell(const struct reader *outer, const struct toml_node *table) MUST_CHECK;
int read_shell_limits(const struct reader *outer, const struct toml_node *table) MUST_CHECK;
int read_tool(const struct reader *outer, const struct toml_node *table) MUST_CHECK;
int read_stdio_server(const struct reader *reader, const struct toml_node *table) MUST_CHECK;
int read_http_server(const struct reader *reader, const struct toml_node *table) MUST_CHECK;
int read_secret_source(const struct reader *outer, const struct toml_node *table) MUST_CHECK;
int read_gateway(const struct reader *reader, const struct toml_node *table) MUST_CHECK;
int read_egress(const struct reader *outer, const struct toml_node *table) MUST_CHECK;
int read_target(const struct reader *outer, const struct toml_node *table) MUST_CHECK;
int read_journal(const struct reader *reader, const struct toml_node *table) MUST_CHECK;
int read_records(const struct reader *reader, const struct toml_node *table) MUST_CHECK;

/* `array` may be NULL. */
int read_ingresses(const struct reader *reader, const struct toml_node *array, bool is_for_agent)
    MUST_CHECK;
int read_sockets(const struct reader *reader, const struct toml_node *array, struct path_list *list)
    MUST_CHECK;

/* The keys that the agent, a tool and a stdio server share. */
int read_process(const struct reader *reader, const struct toml_node *table,
                 struct process_table *process, enum process_kind kind) MUST_CHECK;

/* Adds the string `node`, which means `path`, and returns the entry. */
const struct path_entry *path_list_add(const struct reader *reader, struct path_list *list,
                                       const struct toml_node *node, const char *path);

/* What is wrong with an entry of a list of paths, or NULL. */
const char *path_entry_problem(const struct path_entry *entry, bool has_pattern);
int read_secret(const struct reader *reader, const struct toml_node *table, bool is_of_backend,
                struct secret_binding *secret) MUST_CHECK;
/* Refuses a variable that a secret source is given. */
int check_secret_variable(const struct reader *reader, const struct toml_node *node,
                          const struct secret_binding *secret) MUST_CHECK;
/* Sets `secret` to a header that carries the variable `name`. `header` and `prefix` may be NULL. */
void secret_bind_header(struct secret_binding *secret, const char *name, const char *header,
                        const char *prefix);
