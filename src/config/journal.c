/* The shape of [journal]. */
#include "config/reader.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

enum {
    MIB_DEFAULT = 10240,
    MIB_MAX = 1 << 24,
    RUNS_DEFAULT = 100,
    RUNS_MAX = 500,
    TREES_MAX = 256,
};

static int read_count(const struct reader *reader, const struct toml_node *table, const char *key,
                      int otherwise, int max)
{
    const struct toml_node *node = table_get(table, key);
    if (node && (node->integer < 1 || node->integer > max))
        return refuse(reader, node, "`journal.%s` must be from 1 to %d", key, max);
    return node ? (int)node->integer : otherwise;
}

static int read_tree(const struct reader *reader, const struct toml_node *node)
{
    const char *text = node->string + (strncmp(node->string, "./", 2) == 0 ? 2 : 0);
    size_t len = strlen(text);
    AUTO_FREE char *tree = string_copy_n(text, len > 0 && text[len - 1] == '/' ? len - 1 : len);
    AUTO_FREE char *rooted = path_join("/", tree);
    if (!*tree || *tree == '~' || strchr(tree, '*') || !path_is_canonical(rooted))
        return refuse(reader, node,
                      "`journal.rebuildable` takes folders relative to the workspace, such as "
                      "\"build\", not \"%s\"",
                      node->string);
    strings_add(&reader->config->journal.rebuildable, tree);
    return 0;
}

int read_journal(const struct reader *reader, const struct toml_node *table)
{
    static const struct key_rule rules[] = {
        { "enabled", TOML_BOOLEAN, true },
        { "max_mib", TOML_INTEGER, false },
        { "max_runs", TOML_INTEGER, false },
        { "rebuildable", TOML_ARRAY, false },
        { 0 },
    };
    int r = reader_check_keys(reader, table, rules);
    int mib = r < 0 ? r : read_count(reader, table, "max_mib", MIB_DEFAULT, MIB_MAX);
    int runs = mib < 0 ? mib : read_count(reader, table, "max_runs", RUNS_DEFAULT, RUNS_MAX);
    if (runs < 0)
        return runs;
    reader->config->journal = (struct journal_settings){ .is_enabled = table_flag(table, "enabled"),
                                                         .bytes_max = (uint64_t)mib * MIB,
                                                         .runs_max = (size_t)runs };
    const struct toml_node *trees = table_get(table, "rebuildable");
    if (trees && trees->count > TREES_MAX)
        return refuse(reader, trees, "`journal.rebuildable` has more than %d entries", TREES_MAX);
    for (size_t i = 0; r == 0 && trees && i < trees->count; i++)
        r = read_tree(reader, &trees->children[i]);
    return r;
}
