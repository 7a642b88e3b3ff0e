#include "cli/init/preset.h"

#include <dirent.h>
#include <fcntl.h>

#include "cli/init/host.h"
#include "cli/init/template.h"
#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/string_set.h"
#include "lib/base/text.h"
#include "lib/http/head.h"
#include "lib/sys/helper.h"

#define SUFFIX ".toml"

enum {
    PRESET_BYTES_MAX = MIB,
};

static const char *const folder_names[] = {
    [PRESET_AGENT] = "agents", [PRESET_TOOLCHAIN] = "toolchains"
};

/* What any table adds to the box. */
#define ADDITION_RULES                                                                            \
    { "carry", TOML_ARRAY, false }, { "env", TOML_TABLE, false }, { "files", TOML_TABLE, false }, \
        { "copies", TOML_TABLE, false }, { "settings", TOML_TABLE, false },                       \
        { "dropped_settings", TOML_ARRAY, false },                                                \
    {                                                                                             \
        0                                                                                         \
    }

static const struct key_rule agent_rules[] = {
    { "summary", TOML_STRING, true },
    { "program", TOML_STRING, false },
    { "install", TOML_STRING, false },
    { "native", TOML_STRING, false },
    { "arguments", TOML_ARRAY, false },
    { "roots", TOML_ARRAY, false },
    { "sign", TOML_STRING, false },
    { "read", TOML_ARRAY, false },
    { "exec", TOML_ARRAY, false },
    { "left_out", TOML_ARRAY, false },
    { "every_provider", TOML_BOOLEAN, false },
    { "provider", TOML_TABLE, false },
    { "loopback", TOML_TABLE, false },
    ADDITION_RULES,
};
static const struct key_rule provider_rules[] = {
    { "when", TOML_ARRAY, false },        { "refusal", TOML_STRING, false },
    { "url", TOML_ARRAY, false },         { "keys", TOML_TABLE, false },
    { "second_keys", TOML_TABLE, false }, { "aws_profile", TOML_ARRAY, false },
    { "stand_in", TOML_BOOLEAN, false },  { "key_hint", TOML_STRING, false },
    { "arguments", TOML_ARRAY, false },   ADDITION_RULES,
};
static const struct key_rule loopback_rules[] = {
    { "arguments", TOML_ARRAY, false },
    ADDITION_RULES,
};
static const struct key_rule toolchain_rules[] = {
    { "program", TOML_STRING, false },    { "roots", TOML_ARRAY, false },
    { "sign", TOML_STRING, false },       { "folders", TOML_ARRAY, false },
    { "registries", TOML_STRING, false }, ADDITION_RULES,
};

/* The user's folder comes first. */
static int list_folders(const struct project *project, enum preset_kind kind,
                        struct strings *folders, struct error *err)
{
    AUTO_FREE char *installed = NULL;
    int r = helper_locate_data("presets", &installed, err);
    if (r < 0)
        return r;
    strings_add_owned(folders,
                      string_format("%s/presets/%s", project->configuration, folder_names[kind]));
    strings_add_owned(folders, path_join(installed, folder_names[kind]));
    return 0;
}

static int is_preset_file(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && text_equal(dot, SUFFIX);
}

int preset_list(const struct project *project, enum preset_kind kind, struct strings *names,
                struct error *err)
{
    AUTO_STRINGS struct strings folders = { 0 };
    int r = list_folders(project, kind, &folders, err);
    for (size_t i = 0; r == 0 && i < folders.count; i++) {
        AUTO_FREE struct dirent **entries = NULL;
        int count = scandir(folders.items[i], &entries, is_preset_file, NULL);
        if (count < 0 && errno != ENOENT)
            return error_system(err, -errno, "cannot list %s", folders.items[i]);
        for (int j = 0; j < count; j++) {
            AUTO_FREE struct dirent *entry = entries[j];
            *strrchr(entry->d_name, '.') = '\0';
            strings_add_once(names, entry->d_name);
        }
    }
    if (names->count > 0)
        qsort(names->items, names->count, sizeof(*names->items), compare_leading_strings);
    return r;
}

/* A template, or an array of them. */
static int check_templates(const struct reader *reader, const struct toml_node *node)
{
    if (!node)
        return 0;
    int r = reader_check_type(reader, node, node->type == TOML_ARRAY ? TOML_ARRAY : TOML_STRING);
    FOR_EACH_CHILD(item, node)
        r = r ?: check_templates(reader, item);
    if (r == 0 && node->string && (r = template_check(node->string, reader->err)) < 0)
        reader_locate(reader, node);
    return r;
}

static int check_variable(const struct reader *reader, const struct toml_node *node)
{
    const char *name = node->key;
    if (!variable_name_is_valid(name) || variable_is_reserved(name))
        return refuse(reader, node, "a preset cannot set the variable \"%s\"", name);
    return 0;
}

static int check_file_name(const struct reader *reader, const struct toml_node *node)
{
    const char *name = node->key;
    AUTO_FREE char *absolute = string_format("/%s", name);
    if (!*name || !path_is_canonical(absolute) || strchr(name, '='))
        return refuse(reader, node, "\"%s\" must be a plain path inside the box's home", name);
    return 0;
}

static int check_key(const struct reader *reader, const struct toml_node *node)
{
    int r = reader_check_type(reader, node, TOML_STRING);
    if (r == 0 && !http_is_token(slice_of_string(node->string)))
        return refuse(reader, node, "\"%s\" is not the name of an HTTP header", node->string);
    return r < 0 ? r : check_variable(reader, node);
}

static int check_table(const struct reader *reader, const struct toml_node *table,
                       const struct key_rule *rules)
{
    static const char *const templates[] = { "native", "arguments", "roots",      "read",
                                             "exec",   "url",       "aws_profile" };
    static const struct {
        const char *name;
        int (*check_entry)(const struct reader *reader, const struct toml_node *node);
    } maps[] = {
        { "env", check_variable },     { "files", check_file_name },
        { "copies", check_file_name }, { "settings", check_file_name },
        { "keys", check_key },         { "second_keys", check_key },
    };
    int r = reader_check_keys(reader, table, rules);
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(templates); i++)
        r = check_templates(reader, table_get(table, templates[i]));
    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        FOR_EACH_CHILD(entry, table_get(table, maps[i].name))
            r = r ?: maps[i].check_entry(reader, entry) ?: check_templates(reader, entry);
    return r;
}

static int check_provider(const struct reader *reader, const struct toml_node *table)
{
    int r = check_table(reader, table, provider_rules);
    if (r == 0 && !is_component(table->key))
        return refuse(reader, table, "a provider's name must be " COMPONENT_RULE);
    if (r == 0 && !table_get(table, "url") && !table_get(table, "refusal"))
        return refuse(reader, table, "`[provider.%s]` needs `url` or `refusal`", table->key);
    return r;
}

static int check_preset(const struct preset *preset, enum preset_kind kind, struct error *err)
{
    const struct reader reader = { &(struct config){ .file_as_typed = preset->file }, err,
                                   "invalid preset" };
    const struct toml_node *root = &preset->root;
    int r = check_table(&reader, root, kind == PRESET_AGENT ? agent_rules : toolchain_rules);
    FOR_EACH_CHILD(provider, table_get(root, "provider"))
        r = r ?: check_provider(&reader, provider);
    const struct toml_node *loopback = table_get(root, "loopback");
    if (r == 0 && loopback)
        r = check_table(&reader, loopback, loopback_rules);
    const struct toml_node *summary = table_get(root, "summary");
    if (r == 0 && summary && has_control_character(summary->string))
        return refuse(&reader, summary, "`summary` must be one line");
    return r;
}

int preset_load(const struct project *project, enum preset_kind kind, const char *name,
                struct preset *preset, struct error *err)
{
    AUTO_STRINGS struct strings folders = { 0 };
    int r = list_folders(project, kind, &folders, err);
    if (r < 0)
        return r;
    AUTO_FREE char *file_name = string_format("%s" SUFFIX, name);
    bool is_users = path_exists_in(folders.items[0], file_name);
    preset->name = string_copy(name);
    preset->file = path_join(folders.items[is_users ? 0 : 1], file_name);
    if (is_users && leads_through(preset->file, project->top))
        return error_set(err, -EPERM, "the preset %s is in the project, which the agent can write",
                         preset->file);

    AUTO_BUFFER struct buffer text = buffer_with_limit(PRESET_BYTES_MAX);
    AUTO_CLOSE int fd = file_open(AT_FDCWD, preset->file, O_RDONLY | O_NONBLOCK, 0, 0);
    r = fd < 0 ? fd : file_read_all(fd, &text);
    if (r == -EFBIG)
        return error_set(err, r, "the preset %s is larger than 1 MiB", preset->file);
    if (r < 0)
        return error_system(err, r, "cannot read the preset %s", preset->file);
    r = toml_parse(buffer_string(&text), text.len, &preset->root, err);
    if (r < 0)
        return error_wrap(err, r, "cannot parse the preset %s", preset->file);
    return check_preset(preset, kind, err);
}

void preset_done(struct preset *preset)
{
    free(preset->name);
    free(preset->file);
    toml_done(&preset->root);
}
