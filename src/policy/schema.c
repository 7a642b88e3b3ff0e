#include "policy/schema.h"

#define ENTITY_TYPE(type_name) (&(const struct type){ .kind = VALUE_ENTITY, .name = (type_name) })
#define RECORD(...)                                                                 \
    (&(const struct type){ .kind = VALUE_RECORD,                                    \
                           .attributes = (const struct attribute[]){ __VA_ARGS__ }, \
                           .attribute_count =                                       \
                               ARRAY_LEN(((const struct attribute[]){ __VA_ARGS__ })) })
#define REQUIRED(text, its_type)                     \
    {                                                \
        .name = SLICE_INIT(text), .type = (its_type) \
    }
#define OPTIONAL(text, its_type)                                          \
    {                                                                     \
        .name = SLICE_INIT(text), .type = (its_type), .is_optional = true \
    }

#define FS_ACTION(id, operation_type)                                                            \
    {                                                                                            \
        ENTITY_INIT("Box::Action", id),                                                          \
            RECORD(                                                                              \
                REQUIRED("input", RECORD(REQUIRED("operation", ENTITY_TYPE(operation_type)),     \
                                         REQUIRED("path", &string), OPTIONAL("role", &string))), \
                OPTIONAL("output", RECORD(REQUIRED("result", &fs_result))))                      \
    }
#define ACTION_WITH_STATUS(id, ...)                                          \
    {                                                                        \
        ENTITY_INIT("Box::Action", id),                                      \
            RECORD(REQUIRED("input", RECORD(__VA_ARGS__)),                   \
                   OPTIONAL("output", RECORD(REQUIRED("status", &integer)))) \
    }
#define ACTION_WITHOUT_OUTPUT(id, ...)                                                 \
    {                                                                                  \
        ENTITY_INIT("Box::Action", id), RECORD(REQUIRED("input", RECORD(__VA_ARGS__))) \
    }
#define CONNECTION_FIELDS                                                         \
    REQUIRED("host", &string), OPTIONAL("ip", &string), OPTIONAL("ip4", &string), \
        OPTIONAL("ip6", &string), REQUIRED("port", &integer)

static const struct type string = { .kind = VALUE_STRING }, integer = { .kind = VALUE_LONG },
                         boolean = { .kind = VALUE_BOOL },
                         strings = { .kind = VALUE_SET, .element = &string },
                         fs_result = { .kind = VALUE_ENTITY, .name = "Box::FsResponseResult" };

/* Attributes are in strcmp() order. */
const struct action_schema schema_actions[] = {
    [ACTION_FS_READ] = FS_ACTION("fs:read", "Box::FsReadOperation"),
    [ACTION_FS_WRITE] = FS_ACTION("fs:write", "Box::FsWriteOperation"),
    [ACTION_FS_DELETE] = FS_ACTION("fs:delete", "Box::FsDeleteOperation"),
    [ACTION_FS_MOVE] = FS_ACTION("fs:move", "Box::FsMoveOperation"),
    [ACTION_FS_OTHER] = FS_ACTION("fs:other", "Box::FsOtherOperation"),
    [ACTION_NET_CONNECT] = ACTION_WITHOUT_OUTPUT("net:connect", CONNECTION_FIELDS),
    [ACTION_HTTP_REQUEST] = ACTION_WITH_STATUS(
        "http:request", REQUIRED("body_bytes", &integer), REQUIRED("host", &string),
        REQUIRED("intercepted", &boolean), REQUIRED("method", &string), REQUIRED("path", &string),
        REQUIRED("port", &integer)),
    [ACTION_TCP_CONNECT] = { ENTITY_INIT("Box::Action", "tcp:connect"),
                             RECORD(REQUIRED("input", RECORD(CONNECTION_FIELDS)),
                                    OPTIONAL("output", RECORD(REQUIRED("bytes_received", &integer),
                                                              REQUIRED("bytes_sent", &integer)))) },
    [ACTION_WEBSOCKET_CONNECT] = ACTION_WITH_STATUS(
        "websocket:connect", REQUIRED("host", &string), REQUIRED("intercepted", &boolean),
        REQUIRED("method", &string), REQUIRED("path", &string), REQUIRED("port", &integer)),
    [ACTION_SHELL_EXEC] =
        ACTION_WITH_STATUS("shell:exec", OPTIONAL("arg1", &string), OPTIONAL("arg2", &string),
                           REQUIRED("arg_count", &integer), REQUIRED("command", &string),
                           REQUIRED("cwd", &string), REQUIRED("program", &string)),
    [ACTION_SHELL_SPAWN] =
        ACTION_WITH_STATUS("shell:spawn", OPTIONAL("arg1", &string), OPTIONAL("arg2", &string),
                           REQUIRED("arg_count", &integer), REQUIRED("command", &string),
                           OPTIONAL("credential_reads", &strings), REQUIRED("cwd", &string),
                           REQUIRED("program", &string), REQUIRED("program_path", &string)),
    [ACTION_MCP_CALL] = ACTION_WITHOUT_OUTPUT(
        "mcp:call", REQUIRED("method", &string), OPTIONAL("prompt", &string),
        REQUIRED("server", &string), OPTIONAL("tool", &string), OPTIONAL("uri", &string)),
};

const struct value schema_principal = ENTITY_INIT("Box::Agent", "self");
const struct value schema_resource = ENTITY_INIT("Box::Resource", "unused");
const struct type schema_principal_type = { .kind = VALUE_ENTITY, .name = "Box::Agent" };
const struct type schema_resource_type = { .kind = VALUE_ENTITY, .name = "Box::Resource" };

const struct value schema_operations[] = {
    [FS_READ_CONTENT] = ENTITY_INIT("Box::FsReadOperation", "read_content"),
    [FS_READ_METADATA] = ENTITY_INIT("Box::FsReadOperation", "read_metadata"),
    [FS_ENUMERATE] = ENTITY_INIT("Box::FsReadOperation", "enumerate"),
    [FS_READ_LINK] = ENTITY_INIT("Box::FsReadOperation", "read_link"),
    [FS_CHANGE_DIR] = ENTITY_INIT("Box::FsReadOperation", "change_dir"),
    [FS_EXEC] = ENTITY_INIT("Box::FsReadOperation", "exec"),
    [FS_WRITE_CONTENT] = ENTITY_INIT("Box::FsWriteOperation", "write_content"),
    [FS_CREATE_DIR] = ENTITY_INIT("Box::FsWriteOperation", "create_dir"),
    [FS_SET_PERMISSIONS] = ENTITY_INIT("Box::FsWriteOperation", "set_permissions"),
    [FS_SYMLINK] = ENTITY_INIT("Box::FsWriteOperation", "symlink"),
    [FS_REMOVE_FILE] = ENTITY_INIT("Box::FsDeleteOperation", "remove_file"),
    [FS_REMOVE_DIR] = ENTITY_INIT("Box::FsDeleteOperation", "remove_dir"),
    [FS_RENAME] = ENTITY_INIT("Box::FsMoveOperation", "rename"),
    [FS_OTHER] = ENTITY_INIT("Box::FsOtherOperation", "other"),
};

const struct value schema_results[] = {
    [FS_COMPLETED] = ENTITY_INIT("Box::FsResponseResult", "completed"),
    [FS_DESCRIPTOR_ISSUED] = ENTITY_INIT("Box::FsResponseResult", "descriptor_issued"),
    [FS_INDETERMINATE] = ENTITY_INIT("Box::FsResponseResult", "indeterminate"),
};

#define OPERATIONS(first, last) &schema_operations[first], (last) - (first) + 1

const struct entity_schema schema_entities[] = {
    { "Box::Agent", NULL, 0 },
    { "Box::Resource", NULL, 0 },
    { "Box::FsReadOperation", OPERATIONS(FS_READ_CONTENT, FS_EXEC) },
    { "Box::FsWriteOperation", OPERATIONS(FS_WRITE_CONTENT, FS_SYMLINK) },
    { "Box::FsDeleteOperation", OPERATIONS(FS_REMOVE_FILE, FS_REMOVE_DIR) },
    { "Box::FsMoveOperation", &schema_operations[FS_RENAME], 1 },
    { "Box::FsOtherOperation", &schema_operations[FS_OTHER], 1 },
    { "Box::FsResponseResult", schema_results, ARRAY_LEN(schema_results) },
    { NULL, NULL, 0 },
};

const char *action_name(enum action action)
{
    return (const char *)entity_id(schema_actions[action].entity).ptr;
}

enum action fs_operation_action(enum fs_operation operation)
{
    return operation <= FS_EXEC         ? ACTION_FS_READ
           : operation <= FS_SYMLINK    ? ACTION_FS_WRITE
           : operation <= FS_REMOVE_DIR ? ACTION_FS_DELETE
           : operation == FS_RENAME     ? ACTION_FS_MOVE
                                        : ACTION_FS_OTHER;
}

const char *fs_operation_name(enum fs_operation operation)
{
    return (const char *)entity_id(schema_operations[operation]).ptr;
}

static void append_entity(struct buffer *out, const struct entity_schema *entity)
{
    struct slice name = slice_of_string(entity->name);
    slice_skip_prefix(&name, "Box::");
    buffer_printf(out, "  entity %.*s", SLICE_FORMAT(name));
    for (size_t i = 0; i < entity->member_count; i++) {
        buffer_append_string(out, i ? ", " : " enum [");
        literal_append_string(out, entity_id(entity->members[i]));
    }
    buffer_append_string(out, entity->member_count ? "];\n" : ";\n");
}

void schema_append_actions(struct buffer *out)
{
    buffer_append_string(out, "namespace Box {\n");
    for (const struct entity_schema *entity = schema_entities; entity->name; entity++)
        append_entity(out, entity);
    for (unsigned i = 0; i < FIXED_ACTION_COUNT; i++) {
        buffer_printf(out,
                      "\n  action \"%s\" appliesTo {\n    principal: [Box::Agent],\n"
                      "    resource: [Box::Resource],\n    context: ",
                      action_name(i));
        type_append(out, schema_actions[i].context);
        buffer_append_string(out, "\n  };\n");
    }
    buffer_append_string(out, "}\n");
}
