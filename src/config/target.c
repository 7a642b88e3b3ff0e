/* The shape of [telemetry.<label>] and [records]. */
#include <arpa/inet.h>

#include "config/paths.h"
#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/http/head.h"
#include "lib/url/url.h"

enum {
    RECORDS_MIB_MIN = 4,
    RECORDS_MIB_MAX = 1 << 20,
};

static int read_bound(const struct reader *reader, const struct toml_node *node, uint64_t *bytes)
{
    if (node->integer < RECORDS_MIB_MIN || node->integer > RECORDS_MIB_MAX)
        return refuse(reader, node, "`max_mib` must be from %d to %d", RECORDS_MIB_MIN,
                      RECORDS_MIB_MAX);
    *bytes = (uint64_t)node->integer * MIB;
    return 0;
}

static int read_include(const struct reader *reader, const struct toml_node *array,
                        struct telemetry_target *target)
{
    /* In the order of enum target_include. */
    static const char *const words[] = { "deny", "permit", "trace", "logs", "metrics", NULL };
    if (!array) {
        target->include =
            INCLUDE_DENY | INCLUDE_PERMIT | INCLUDE_TRACE | INCLUDE_LOGS | INCLUDE_METRICS;
        return 0;
    }
    if (array->count == 0)
        return refuse(reader, array, "the target names no signal, so nothing would reach it");
    FOR_EACH_CHILD(node, array) {
        if (text_equal(node->string, "mcp_tool_calls"))
            return refuse(reader, array, UNSUPPORTED "`include` word \"mcp_tool_calls\"");
        int word = reader_choose(reader, node, "include", words);
        if (word < 0)
            return word;
        if (target->include & (1U << word))
            return refuse(reader, node, "the target names %s twice", words[word]);
        target->include |= 1U << word;
    }
    return 0;
}

static int read_file_destination(const struct reader *reader, const struct toml_node *node,
                                 struct telemetry_target *target)
{
    target->destination = reader_keep(reader, path_expand(node->string, reader->config->home));
    if (!target->destination)
        return refuse(reader, node, "`destination` \"%s\" must be absolute or begin with `~/`",
                      node->string);
    if (path_climbs(node->string))
        return refuse(reader, node, "`destination` \"%s\" carries a `..` component", node->string);
    return 0;
}

/* The URL may hold a password, so a refusal does not repeat it. */
static int read_url(const struct reader *reader, const struct toml_node *node,
                    struct telemetry_target *target)
{
    struct url url;
    AUTO_BUFFER struct buffer path = buffer_with_limit(CONFIG_BYTES_MAX);
    const char *problem = url_parse_base(slice_of_string(node->string), &url, &path);
    if (problem)
        return refuse(reader, node, "`destination` %s%s", problem,
                      url.has_user ? "; use `secret`" : "");
    target->uses_tls = url.uses_tls;
    target->destination =
        reader_keep(reader, string_format("%s://%.*s", url.uses_tls ? "https" : "http",
                                          SLICE_FORMAT(url.after_scheme)));
    target->host = reader_keep(reader, string_copy(url.authority.host));
    target->base_path = reader_keep(reader, buffer_take_string(&path));
    target->port = url.authority.port;
    return 0;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return text_equal(host, "localhost") || text_equal(host, "::1") ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

static int read_target_secret(const struct reader *reader, const struct toml_node *table,
                              struct telemetry_target *target)
{
    static const struct key_rule rules[] = {
        { "ref", TOML_STRING, true },
        { "header", TOML_STRING, false },
        { 0 },
    };
    if (target->kind == TARGET_FILE)
        return refuse(reader, table, "a file target attaches no secret");
    int r = reader_check_keys(reader, table, rules);
    if (r < 0)
        return r;
    struct slice name = slice_of_string(table_string(table, "ref", ""));
    if ((!slice_skip_prefix(&name, "env://") && !slice_skip_prefix(&name, "secret://")) ||
        !variable_name_is_valid((const char *)name.ptr))
        return refuse(
            reader, table,
            "`secret.ref` must be env://NAME or secret://NAME; a literal secret is refused");
    secret_bind_header(&target->secret, (const char *)name.ptr, table_string(table, "header", NULL),
                       NULL);
    if (check_secret_variable(reader, table, &target->secret) < 0)
        return -EINVAL;
    if (!http_is_token(slice_of_string(target->secret.header)))
        return refuse(reader, table, "`secret.header` \"%s\" is not an HTTP header name",
                      target->secret.header);
    if (!target->uses_tls && !is_loopback(target->host))
        return refuse(reader, table,
                      "%s is neither https nor loopback, so the secret would travel in the clear",
                      target->destination);
    return 0;
}

int read_target(const struct reader *outer, const struct toml_node *table)
{
    static const char *const kinds[] = { "file", "otlp", NULL };
    static const struct key_rule rules[] = {
        { "kind", TOML_STRING, true },      { "destination", TOML_STRING, true },
        { "include", TOML_ARRAY, false },   { "secret", TOML_TABLE, false },
        { "max_mib", TOML_INTEGER, false }, { 0 },
    };
    struct config *config = outer->config;
    AUTO_FREE char *opening = string_format("invalid `[telemetry.%s]` target", table->key);
    const struct reader reader = { config, outer->err, opening };
    const char *written = table_string(table, "kind", "");
    if (text_is_one_of(written, "langfuse langsmith cloudwatch_logs cloudwatch_traces"))
        return refuse(&reader, table, UNSUPPORTED "kind \"%s\"; send to an OTLP collector instead",
                      written);
    int r = reader_check_keys(&reader, table, rules);
    int kind = r < 0 ? r : reader_choose(&reader, table_get(table, "kind"), "kind", kinds);
    if (kind < 0)
        return kind;

    struct telemetry_target *target = ARRAY_APPEND(config->targets, config->target_count);
    target->name = table->key;
    target->line = table->line;
    target->kind = (enum target_kind)kind;
    const struct toml_node *destination = table_get(table, "destination");
    r = kind == TARGET_FILE ? read_file_destination(&reader, destination, target)
                            : read_url(&reader, destination, target);
    if (r == 0)
        r = read_include(&reader, table_get(table, "include"), target);
    const struct toml_node *bound = table_get(table, "max_mib");
    if (r == 0 && bound)
        r = kind == TARGET_FILE ? read_bound(&reader, bound, &target->bytes_max)
                                : refuse(&reader, bound, "only a file target takes `max_mib`");
    const struct toml_node *secret = table_get(table, "secret");
    return r == 0 && secret ? read_target_secret(&reader, secret, target) : r;
}

int read_records(const struct reader *reader, const struct toml_node *table)
{
    static const struct key_rule rules[] = {
        { "every_decision", TOML_BOOLEAN, false },
        { "max_mib", TOML_INTEGER, false },
        { 0 },
    };
    int r = reader_check_keys(reader, table, rules);
    const struct toml_node *bound = table_get(table, "max_mib");
    reader->config->records_every_decision = table_flag(table, "every_decision");
    if (r < 0 || !bound)
        return r;
    if (reader->config->target_count > 0)
        return refuse(reader, bound,
                      "`records.max_mib` bounds the default file, which `[telemetry.*]` replaces; "
                      "set `max_mib` in a file target");
    return read_bound(reader, bound, &reader->config->records_bytes_max);
}
