#include "policy/catalog.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "lib/wire/message.h"
#include "policy/codec.h"
#include "policy/extension.h"

#define UNKNOWN_NAME "Unknown"

struct catalog_tool {
    struct map_entry entry;
    struct action_schema schema;
};

char *catalog_namespace(const char *server)
{
    AUTO_BUFFER struct buffer space = buffer_with_limit(strlen(server) + 1);
    if (isdigit((unsigned char)server[0]))
        buffer_append_byte(&space, '_');
    for (struct slice rest = slice_of_string(server); rest.len > 0;) {
        uint32_t character;
        text_take_character(&rest, &character);
        buffer_append_byte(&space,
                           character < 0x80 && isalnum((int)character) ? (uint8_t)character : '_');
    }
    return string_copy(buffer_string(&space));
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    map_done(&catalog->by_name);
    arena_done(&catalog->arena);
    free(catalog);
}

static void add_tool(struct catalog *catalog, struct slice name, const struct type *input)
{
    struct arena *arena = &catalog->arena;
    struct attribute *attribute = ARENA_NEW(arena, struct attribute);
    *attribute = (struct attribute){ .name = SLICE_INIT("input"), .type = input };
    AUTO_FREE char *type = string_format("%s::Action", catalog->space);

    struct catalog_tool *tool = ARENA_NEW(arena, struct catalog_tool);
    tool->schema.entity = value_of_entity(arena, slice_of_string(type), name);
    tool->schema.context = type_of_record(arena, attribute, 1);
    map_insert(&catalog->by_name, &tool->entry, entity_id(tool->schema.entity));
    *ARENA_APPEND(arena, catalog->tools, catalog->tool_count) = &tool->schema;
}

const struct action_schema *catalog_find(const struct catalog *catalog, struct slice name)
{
    const struct catalog_tool *tool = map_find(&catalog->by_name, name);
    return tool ? &tool->schema : NULL;
}

void catalog_put_member(struct buffer *out, const char *name, int64_t type, bool is_optional,
                        bool is_nullable)
{
    message_put_string(out, name);
    message_put_number(out, type << 2 | is_optional << 1 | is_nullable);
}

struct numbered_type {
    const struct type *type;
    int height;
};

/* An entry's members, as a record. Its type is NULL if they are malformed. */
static struct numbered_type read_members(struct slice bytes, const struct numbered_type *types,
                                         size_t type_count, struct arena *arena)
{
    struct message_reader reader = { .rest = bytes };
    struct attribute *members = NULL;
    size_t count = 0;
    int height = 0;
    while (reader.rest.len > 0) {
        struct slice name = arena_copy(arena, slice_of_string(message_get_string(&reader)));
        uint64_t word = (uint64_t)message_get_number(&reader), number = word >> 2;
        if (reader.failed || number >= type_count || !types[number].type)
            return (struct numbered_type){ 0 };
        height = types[number].height > height ? types[number].height : height;
        *ARENA_APPEND(arena, members, count) =
            (struct attribute){ name, types[number].type, word & 2, word & 1 };
    }
    return (struct numbered_type){ type_of_record(arena, members, count), height + 1 };
}

static bool read_entries(struct catalog *catalog, struct message_reader *reader)
{
    struct arena *arena = &catalog->arena;
    AUTO_FREE char *unknown = string_format("%s::" UNKNOWN_NAME, catalog->space);
    AUTO_FREE struct numbered_type *types = NULL;
    size_t count = 0;
    for (enum value_kind kind = VALUE_NONE; kind < (int)CATALOG_FIRST_TYPE; kind++)
        *ARRAY_APPEND(types, count) = (struct numbered_type){ kind ? type_of_kind(kind) : NULL, 1 };
    types[VALUE_ENTITY].type = type_of_entity(arena, slice_of_string(unknown));
    for (;;) {
        int64_t entry = message_get_number(reader);
        struct numbered_type read = read_members(message_get_bytes(reader), types, count, arena);
        struct type *record = (struct type *)read.type;
        if (reader->failed || !record || read.height > TYPE_DEPTH_MAX + (entry == CATALOG_TOOLS) ||
            (entry == CATALOG_SET && record->attribute_count != 1))
            return false;
        for (size_t i = 0; i < record->attribute_count; i++) {
            const struct attribute *member = &record->attributes[i];
            if ((i > 0 && slice_equal(member[-1].name, member->name)) ||
                (entry == CATALOG_TOOLS && member->type->kind != VALUE_RECORD))
                return false;
            if (entry == CATALOG_TOOLS)
                add_tool(catalog, member->name, member->type);
        }
        if (entry == CATALOG_TOOLS)
            return message_reader_finished(reader);
        record->is_union = entry == CATALOG_UNION;
        read.type = entry == CATALOG_SET ? type_of_set(arena, record->attributes[0].type) : record;
        *ARRAY_APPEND(types, count) = read;
    }
}

struct catalog *catalog_read(const char *server, struct slice bytes)
{
    struct catalog *catalog = NEW(struct catalog);
    catalog->space = arena_take(&catalog->arena, catalog_namespace(server));
    if (bytes.len > 0 && !read_entries(catalog, &(struct message_reader){ .rest = bytes }))
        catalog_free(take_ptr(&catalog));
    return catalog;
}

static bool fits(struct value value, const struct type *type)
{
    if (value.kind == VALUE_UNTYPED)
        return true;
    if (!type || value.kind != type->kind || value.kind == VALUE_ENTITY)
        return false;
    for (size_t i = 0; value.kind == VALUE_SET && i < value.len; i++)
        if (!value_is_typed(value.items[i]) || !fits(value.items[i], type->element))
            return false;
    for (size_t i = 0; value.kind == VALUE_RECORD && i < value.len; i++) {
        const struct attribute *attribute = type_attribute(type, value.fields[i].name);
        if ((i > 0 && slice_equal(value.fields[i - 1].name, value.fields[i].name)) ||
            !fits(value.fields[i].value, attribute ? attribute->type : NULL))
            return false;
    }
    return value.kind != VALUE_IP ||
           ((value.len == IPV4_VALUE_BYTES || value.len == IPV6_VALUE_BYTES) &&
            value.bytes[0] <= 8 * (value.len - 1));
}

struct value catalog_read_arguments(const struct action_schema *tool, struct slice bytes,
                                    struct arena *arena)
{
    struct value value = value_decode(&bytes, arena);
    return fits(value, tool->context->attributes[0].type) ? value
                                                          : (struct value){ .kind = VALUE_UNTYPED };
}

int catalog_check_namespaces(const struct strings *servers, struct error *err)
{
    AUTO_STRINGS struct strings spaces = { 0 };
    for (size_t i = 0; i < servers->count; i++) {
        const char *space = strings_add_owned(&spaces, catalog_namespace(servers->items[i]));
        if (text_is_one_of(space, "Box __cedar true false if then else in is like has"))
            return error_set(err, -EINVAL,
                             "invalid MCP server \"%s\": `%s` is reserved, so it cannot be the "
                             "Cedar namespace of its tools",
                             servers->items[i], space);
        for (size_t j = 0; j < i; j++)
            if (text_equal(spaces.items[j], space))
                return error_set(
                    err, -EEXIST,
                    "the MCP servers \"%s\" and \"%s\" normalize to the same Cedar name",
                    servers->items[j], servers->items[i]);
    }
    return 0;
}

static void append_tool(struct buffer *out, const struct action_schema *tool)
{
    struct slice name = entity_id(tool->entity);
    AUTO_FREE char *text = slice_copy(name);
    AUTO_FREE char *cedar = catalog_namespace(text);
    buffer_printf(out, "\n  type %sInput = ", cedar);
    type_append(out, tool->context->attributes[0].type);
    buffer_append_string(out, ";\n  action ");
    literal_append_string(out, name);
    buffer_printf(out,
                  " appliesTo {\n    principal: [Box::Agent],\n    resource: [Box::Resource],\n"
                  "    context: { input: %sInput }\n  };\n",
                  cedar);
}

void catalog_append_schema(struct buffer *out, const struct catalog *catalog)
{
    buffer_printf(out, "\nnamespace %s {\n", catalog->space);
    if (catalog->tool_count > 0)
        buffer_append_string(out, "  entity " UNKNOWN_NAME ";\n");
    for (size_t i = 0; i < catalog->tool_count && !out->overflowed; i++)
        append_tool(out, catalog->tools[i]);
    buffer_append_string(out, "}\n");
}
