/* The tools of one MCP server, as actions with typed input. */
#pragma once

#include "lib/base/error.h"
#include "policy/map.h"
#include "policy/schema.h"

struct catalog {
    struct arena arena;
    const char *space; /* the server's Cedar namespace */
    struct map by_name;
    const struct action_schema **tools;
    size_t tool_count;
};

/* The heap string that is a server's Cedar namespace. */
char *catalog_namespace(const char *server) MUST_CHECK;

/* Refuses server names that cannot each have a namespace of their own. */
int catalog_check_namespaces(const struct strings *servers, struct error *err) MUST_CHECK;

/* As bytes, a catalog is a list of entries, each a number and its members, and the tools come last.
 * Every other entry defines the next type number. The first numbers are those of enum value_kind,
 * with VALUE_ENTITY for <namespace>::Unknown, the type of a schema that Cedar has none for. */
enum catalog_entry {
    CATALOG_RECORD,
    CATALOG_UNION,
    CATALOG_SET,   /* its one member is the element */
    CATALOG_TOOLS, /* a member for each tool, with its input record */
};

enum {
    CATALOG_FIRST_TYPE = VALUE_SET
};

void catalog_put_member(struct buffer *out, const char *name, int64_t type, bool is_optional,
                        bool is_nullable);
/* The bytes are untrusted. None gives a catalog with no tools, and malformed ones give NULL. */
struct catalog *catalog_read(const char *server, struct slice bytes) MUST_CHECK;
void catalog_free(struct catalog *catalog);

const struct action_schema *catalog_find(const struct catalog *catalog, struct slice name);

/* Takes the untrusted bytes of value_encode(), to which the result points. It is untyped unless
 * each of its typed parts fits the tool. */
struct value catalog_read_arguments(const struct action_schema *tool, struct slice bytes,
                                    struct arena *arena);

/* Appends the catalog's namespace as a .cedarschema has it, until `out` overflows. */
void catalog_append_schema(struct buffer *out, const struct catalog *catalog);
