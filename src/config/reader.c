#include "config/reader.h"

#include "config/paths.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

void reader_locate(const struct reader *reader, const struct toml_node *node)
{
    if (reader->opening)
        error_prepend(reader->err, "%s", reader->opening);
    error_describe(reader->err, "%s (%s:%u)", reader->err->text, reader->config->file_as_typed,
                   node->line);
}

static char *dotted_key(const struct toml_node *node)
{
    if (!node->parent || !node->parent->parent)
        return string_copy(node->key ? node->key : "");
    AUTO_FREE char *outer = dotted_key(node->parent);
    return node->key ? string_format("%s.%s", outer, node->key) : take_ptr(&outer);
}

static int cannot_parse(const struct reader *reader, const struct toml_node *node)
{
    return error_wrap(reader->err, -EINVAL, "cannot parse config file %s: line %u",
                      reader->config->file_as_typed, node->line);
}

int reader_check_type(const struct reader *reader, const struct toml_node *node,
                      enum toml_type type)
{
    static const char *const wanted[] = {
        [TOML_STRING] = "a string",        [TOML_BOOLEAN] = "true or false",
        [TOML_INTEGER] = "a whole number", [TOML_ARRAY] = "an array of strings",
        [TOML_TABLE] = "a table",
    };
    const struct toml_node *wrong = node->type == type || type == TOML_OTHER ? NULL : node;
    for (size_t i = 0; !wrong && type == TOML_ARRAY && i < node->count; i++)
        if (node->children[i].type != TOML_STRING)
            wrong = &node->children[i];
    if (!wrong)
        return 0;
    AUTO_FREE char *key = dotted_key(node);
    error_describe(reader->err, "`%s` must be %s", key, wanted[type]);
    return cannot_parse(reader, wrong);
}

static int refuse_unknown_key(const struct reader *reader, const struct toml_node *node,
                              const struct key_rule *rules)
{
    static const char unsupported[] =
        "@(tool.*.grammar|*.filesystem.receive_mounts|telemetry.*.@(accepts|headers|project|region|"
        "log_group|log_stream|secret.prefix|secret.placement))";
    AUTO_FREE char *key = dotted_key(node);
    if (text_matches(unsupported, key))
        return refuse(reader, node, UNSUPPORTED "`%s`", key);
    AUTO_STRINGS struct strings names = { 0 };
    for (const struct key_rule *rule = rules; rule->name; rule++)
        strings_add(&names, rule->name);
    AUTO_FREE char *accepted = strings_join(&names, "`, `");
    AUTO_FREE char *table = dotted_key(node->parent);
    AUTO_FREE char *place =
        *table ? string_format("in `[%s]`", table) : string_copy("at the top level");
    error_describe(reader->err, "unknown key `%s` %s; the accepted keys are `%s`", node->key, place,
                   accepted);
    return cannot_parse(reader, node);
}

int reader_check_keys(const struct reader *reader, const struct toml_node *table,
                      const struct key_rule *rules)
{
    int r = reader_check_type(reader, table, TOML_TABLE);
    for (size_t i = 0; r == 0 && i < table->count; i++) {
        const struct toml_node *node = &table->children[i];
        const struct key_rule *rule = rules;
        while (rule->name && !text_equal(rule->name, node->key))
            rule++;
        r = rule->name ? reader_check_type(reader, node, rule->type)
                       : refuse_unknown_key(reader, node, rules);
    }
    for (const struct key_rule *rule = rules; r == 0 && rule->name; rule++) {
        if (!rule->required || table_get(table, rule->name))
            continue;
        AUTO_FREE char *outer = dotted_key(table);
        error_describe(reader->err, "missing key `%s%s%s`", outer, *outer ? "." : "", rule->name);
        r = cannot_parse(reader, table);
    }
    return r;
}

const struct toml_node *table_get(const struct toml_node *table, const char *key)
{
    for (size_t i = 0; table && table->type == TOML_TABLE && i < table->count; i++)
        if (text_equal(table->children[i].key, key))
            return &table->children[i];
    return NULL;
}

const char *table_string(const struct toml_node *table, const char *key, const char *otherwise)
{
    const struct toml_node *node = table_get(table, key);
    return node && node->string ? node->string : otherwise;
}

bool table_flag(const struct toml_node *table, const char *key)
{
    const struct toml_node *node = table_get(table, key);
    return node && node->boolean;
}

int reader_check_count(const struct reader *reader, const struct toml_node *node, size_t max,
                       const char *noun)
{
    if (node && node->count > max)
        return refuse(reader, node, "`%s` has more than %zu %s", node->key, max, noun);
    return 0;
}

char *reader_keep(const struct reader *reader, char *text)
{
    return text ? strings_add_owned(&reader->config->storage, text) : NULL;
}

const struct path_entry *path_list_add(const struct reader *reader, struct path_list *list,
                                       const struct toml_node *node, const char *path)
{
    struct path_entry *entry = ARRAY_APPEND(list->entries, list->count);
    *entry = (struct path_entry){ node->string,
                                  reader_keep(reader, path_expand(path, reader->config->home)),
                                  node->line };
    return entry;
}

int reader_choose(const struct reader *reader, const struct toml_node *node, const char *key,
                  const char *const *words)
{
    if (!node)
        return 0;
    AUTO_STRINGS struct strings choices = { 0 };
    for (int i = 0; words[i]; i++) {
        if (text_equal(words[i], node->string))
            return i;
        strings_add(&choices, words[i]);
    }
    AUTO_FREE char *accepted = strings_join(&choices, "\", \"");
    return refuse(reader, node, "`%s` cannot be \"%s\"; it takes \"%s\"", key, node->string,
                  accepted);
}

bool consists_of(const char *text, const char *allowed)
{
    return *text && text[strspn(text, allowed)] == '\0';
}

bool has_control_character(const char *text)
{
    for (struct slice rest = slice_of_string(text); rest.len > 0;) {
        uint32_t character;
        text_take_character(&rest, &character);
        if (character < 0x20 || (character >= 0x7f && character < 0xa0))
            return true;
    }
    return false;
}

bool is_component(const char *text)
{
    return consists_of(text, ASCII_ALPHANUMERICS "._-") && !text_equal(text, ".") &&
           !text_equal(text, "..");
}

const char *tilde_hint(const char *path)
{
    return path[0] == '~' ? "; `~` is not expanded here" : "";
}
