/* The shape of a route's `secret` and of a backend's `auth`. No refusal repeats `ref`, which may be
 * a pasted secret. */
#include <strings.h>

#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/http/head.h"

enum {
    PHANTOM_PREFIX_MAX = 64,
    REFRESH_DIGITS_MAX = 9,
};

void secret_bind_header(struct secret_binding *secret, const char *name, const char *header,
                        const char *prefix)
{
    header = header ?: "Authorization";
    if (!prefix)
        prefix = strcasecmp(header, "Authorization") == 0 ? "Bearer " : "";
    *secret = (struct secret_binding){ .source = SECRET_ENV,
                                       .name = name,
                                       .field = "",
                                       .variable = "",
                                       .header = header,
                                       .prefix = prefix,
                                       .param = "",
                                       .phantom_prefix = "" };
}

static int check_signer(const struct reader *reader, const struct toml_node *table,
                        const struct secret_binding *secret)
{
    FOR_EACH_CHILD(node, table)
        if (!text_is_one_of(node->key, "ref type aws"))
            return refuse(reader, node, "%s signs each request, and takes no `%s.%s`",
                          secret->source == SECRET_AWS ? "aws://" : "credsd://", table->key,
                          node->key);
    return 0;
}

static int read_placement(const struct reader *reader, const struct toml_node *table,
                          struct secret_binding *secret)
{
    static const char *const placements[] = { "header", "basic_auth", "query_param", NULL };
    const char *key = table->key;
    AUTO_FREE char *name = string_format("%s.placement", key);
    int placement = reader_choose(reader, table_get(table, "placement"), name, placements);
    if (placement < 0)
        return placement;
    secret->placement = (enum secret_placement)placement;
    if (placement != PLACEMENT_HEADER && (table_get(table, "header") || table_get(table, "prefix")))
        return refuse(reader, table, "placement \"%s\" takes no `%s.header` or `%s.prefix`",
                      placements[placement], key, key);
    if (placement != PLACEMENT_QUERY_PARAM && table_get(table, "param"))
        return refuse(reader, table, "`%s.param` needs placement \"query_param\"", key);
    if (!http_is_token(slice_of_string(secret->header)))
        return refuse(reader, table, "`%s.header` \"%s\" is not an HTTP header name", key,
                      secret->header);
    if (has_control_character(secret->prefix))
        return refuse(reader, table, "`%s.prefix` holds a control character", key);
    if (placement == PLACEMENT_HEADER)
        return 0;

    secret->header = secret->prefix = "";
    secret->param = table_string(table, "param", "");
    if (placement == PLACEMENT_QUERY_PARAM &&
        !consists_of(secret->param, ASCII_ALPHANUMERICS "-._~!$'*+"))
        return refuse(
            reader, table,
            "placement \"query_param\" needs a `%s.param` of letters, digits and -._~!$'*+", key);
    return 0;
}

static int read_refresh(const struct reader *reader, const struct toml_node *table,
                        struct secret_binding *secret)
{
    static const char units[] = "smhd";
    static const int64_t seconds[] = { 1, 60, 3600, 86400 };
    const struct toml_node *node = table_get(table, "refresh");
    if (!node)
        return 0;
    if (secret->source == SECRET_ENV)
        return refuse(reader, node, "a variable is read once, so env:// takes no `%s.refresh`",
                      table->key);
    size_t digits = strspn(node->string, ASCII_DIGITS);
    const char *unit =
        strlen(node->string) == digits + 1 ? strchr(units, node->string[digits]) : NULL;
    if (unit && digits <= REFRESH_DIGITS_MAX)
        secret->refresh_s = strtoll(node->string, NULL, 10) * seconds[unit - units];
    return secret->refresh_s > 0
               ? 0
               : refuse(reader, node,
                        "`%s.refresh` must be a time such as \"30s\", \"15m\", \"1h\" or \"1d\"",
                        table->key);
}

static int check_variable(const struct reader *reader, const struct toml_node *table,
                          const char *key, const char *name)
{
    if (!variable_name_is_valid(name))
        return refuse(reader, table, "`%s.%s` must name a variable%s", table->key, key,
                      text_equal(key, "ref") ? " after env://" : "");
    if (variable_is_reserved(name))
        return refuse(reader, table, "`%s.%s` cannot name %s, which is set by the box itself",
                      table->key, key, name);
    return 0;
}

static int read_placeholder(const struct reader *reader, const struct toml_node *table,
                            struct secret_binding *secret)
{
    static const char *const injections[] = { "phantom", "always", NULL };
    int injection = reader_choose(reader, table_get(table, "inject"), "secret.inject", injections);
    if (injection < 0)
        return injection;
    secret->inject_always = injection == 1;
    secret->phantom_prefix = table_string(table, "phantom_prefix", "strands_box_");
    if (!consists_of(secret->phantom_prefix, ASCII_ALPHANUMERICS "-_.~") ||
        strlen(secret->phantom_prefix) > PHANTOM_PREFIX_MAX)
        return refuse(reader, table,
                      "`secret.phantom_prefix` must be 1 to %d characters from A-Z a-z 0-9 - _ . ~",
                      PHANTOM_PREFIX_MAX);

    const char *variable =
        table_string(table, "env", secret->source == SECRET_ENV ? secret->name : NULL);
    if (!variable)
        return secret->inject_always ? 0
                                     : refuse(reader, table,
                                              "it needs `secret.env`, the variable that holds the "
                                              "placeholder, or else `secret.inject = \"always\"`");
    if (secret->source == SECRET_ENV && !text_equal(variable, secret->name))
        return refuse(reader, table, "`secret.env` must be the variable that env:// names");
    secret->variable = variable;
    return check_variable(reader, table, "env", variable);
}

int check_secret_variable(const struct reader *reader, const struct toml_node *node,
                          const struct secret_binding *secret)
{
    const struct config *config = reader->config;
    for (size_t i = 0; i < config->secret_program_count; i++)
        if (secret_program_takes(&config->secret_programs[i], secret->name))
            return refuse(reader, node,
                          "%s is passed to `[secret-source.%s]`, so it cannot also be "
                          "sent as a secret",
                          secret->name, config->secret_programs[i].scheme);
    return 0;
}

static int bind_program(const struct reader *reader, const struct toml_node *table,
                        struct slice scheme, struct secret_binding *secret)
{
    const struct config *config = reader->config;
    while (secret->program < config->secret_program_count &&
           !slice_is(scheme, config->secret_programs[secret->program].scheme))
        secret->program++;
    if (secret->program == config->secret_program_count)
        return refuse(
            reader, table,
            "`%s.ref` must be env://NAME, aws://PROFILE, credsd://NAME, or have the scheme "
            "of a `[secret-source.*]` table; a literal secret is refused",
            table->key);
    secret->source = SECRET_PROGRAM;
    const char *mark = strrchr(secret->name, '#');
    if (mark) {
        secret->field = mark + 1;
        secret->name =
            reader_keep(reader, string_copy_n(secret->name, (size_t)(mark - secret->name)));
    }
    if (!*secret->name || secret->name[0] == '-' || has_control_character(secret->name) ||
        (mark && !*secret->field))
        return refuse(reader, table,
                      "`%s.ref` must name a secret that does not start with `-`, and "
                      "a field after any `#`",
                      table->key);
    return 0;
}

static int bind_source(const struct reader *reader, const struct toml_node *table,
                       struct slice scheme, struct secret_binding *secret)
{
    static const char *const types[] = { "aws", "token", NULL };
    const struct toml_node *type = table_get(table, "type");
    bool is_credsd = slice_is(scheme, "credsd");
    if (type && !is_credsd)
        return refuse(reader, type, "only credsd:// takes `secret.type`");
    if (slice_is(scheme, "env"))
        return check_variable(reader, table, "ref", secret->name)
                   ?: check_secret_variable(reader, table, secret);
    if (!is_credsd && !slice_is(scheme, "aws"))
        return bind_program(reader, table, scheme, secret);
    if (!*secret->name || has_control_character(secret->name))
        return is_credsd ? refuse(reader, table,
                                  "`%s.ref` must name a credential, as in credsd://prod-inference",
                                  table->key)
                         : refuse(reader, table,
                                  UNSUPPORTED
                                  "bare aws://; `%s.ref` must name a profile, as in aws://default",
                                  table->key);
    int choice = reader_choose(reader, type, "secret.type", types);
    secret->source = !is_credsd ? SECRET_AWS : choice == 1 ? SECRET_CREDSD_TOKEN : SECRET_CREDSD;
    return choice < 0 ? choice : 0;
}

int read_secret(const struct reader *reader, const struct toml_node *table, bool is_of_backend,
                struct secret_binding *secret)
{
    struct key_rule rules[] = {
        { "ref", TOML_STRING, true },
        { "header", TOML_STRING, false },
        { "prefix", TOML_STRING, false },
        { "placement", TOML_STRING, false },
        { "param", TOML_STRING, false },
        { "refresh", TOML_STRING, false },
        { "inject", TOML_STRING, false },
        { "phantom_prefix", TOML_STRING, false },
        { "env", TOML_STRING, false },
        { "type", TOML_STRING, false },
        { 0 },
    };
    enum {
        SHARED_RULES = 6
    };
    if (is_of_backend) {
        rules[SHARED_RULES] = (struct key_rule){ "aws", TOML_TABLE, false };
        rules[SHARED_RULES + 1].name = NULL;
    }
    int r = reader_check_keys(reader, table, rules);
    if (r < 0)
        return r;
    const char *reference = table_string(table, "ref", ""), *end = strstr(reference, "://");
    secret_bind_header(secret, end ? end + strlen("://") : "", table_string(table, "header", NULL),
                       table_string(table, "prefix", NULL));
    r = bind_source(reader, table, slice_of(reference, end ? (size_t)(end - reference) : 0),
                    secret);
    if (r < 0 || secret_signs(secret->source))
        return r ?: check_signer(reader, table, secret);
    secret->inject_always = is_of_backend;
    return read_refresh(reader, table, secret)
               ?: read_placement(reader, table, secret)
               ?: is_of_backend ? 0 : read_placeholder(reader, table, secret);
}

bool secrets_share_source(const struct secret_binding *a, const struct secret_binding *b)
{
    return a->source != SECRET_NONE && a->source == b->source && a->program == b->program &&
           text_equal(a->name, b->name);
}

const char *secret_flaw(const char *value)
{
    if (!value)
        return "is not set";
    struct slice rest = slice_of_string(value);
    if (slice_trim(rest).len == 0)
        return "is empty or only whitespace";
    if (!text_is_utf8(rest))
        return "is not UTF-8";
    return has_control_character(value) ? "holds a control character, such as a line ending" : NULL;
}
