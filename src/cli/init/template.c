#include "cli/init/template.h"

#include <ctype.h>

#include "cli/init/host.h"
#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    EXPANDED_BYTES_MAX = 4 * MIB,
};

#define VALUE_NAMES "home project box_home program folder prefix root platform url key_variable"

/* Takes one byte of text into `out`, or else a reference, whose heap name it returns. */
static char *take_part(struct slice *rest, struct buffer *out)
{
    struct slice part = *rest;
    if (slice_skip_prefix(rest, "$${"))
        buffer_append_string(out, "${");
    else if (!slice_skip_prefix(rest, "${") && slice_take(rest, 1, &part))
        buffer_append(out, part.ptr, 1);
    else if (slice_take_until(rest, '}', &part))
        return slice_copy(part);
    else
        return string_copy("");
    return NULL;
}

int template_check(const char *template, struct error *err)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(EXPANDED_BYTES_MAX);
    for (struct slice rest = slice_of_string(template); rest.len > 0;) {
        AUTO_FREE char *name = take_part(&rest, &text);
        if (name && !text_is_one_of(name, VALUE_NAMES) &&
            (!variable_name_is_valid(name) || islower((unsigned char)name[0])))
            return error_set(err, -EINVAL,
                             "${%.64s} must be closed, and name a variable in capitals or one "
                             "of: " VALUE_NAMES,
                             name);
    }
    return 0;
}

char *template_expand(const char *template, const struct strings *values)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(EXPANDED_BYTES_MAX);
    struct slice rest = slice_of_string(template);
    if (slice_skip_prefix(&rest, "~/"))
        buffer_printf(&text, "%s/", strings_lookup(values, "home"));
    while (rest.len > 0) {
        AUTO_FREE char *name = take_part(&rest, &text);
        if (!name)
            continue;
        bool is_own = text_is_one_of(name, VALUE_NAMES);
        const char *value = is_own ? strings_lookup(values, name) : operator_variable(name);
        if (!value)
            return NULL;
        struct slice trimmed = is_own ? slice_of_string(value) : slice_trim(slice_of_string(value));
        buffer_append(&text, trimmed.ptr, trimmed.len);
    }
    return text.overflowed ? NULL : string_copy(buffer_string(&text));
}

void template_expand_all(const struct toml_node *node, const struct strings *values,
                         struct strings *results)
{
    char *text = node && node->string ? template_expand(node->string, values) : NULL;
    if (text)
        strings_add_owned(results, text);
    FOR_EACH_CHILD(item, node)
        template_expand_all(item, values, results);
}

char *template_expand_first(const struct toml_node *node, const struct strings *values)
{
    AUTO_STRINGS struct strings results = { 0 };
    template_expand_all(node, values, &results);
    return results.count > 0 ? string_copy(results.items[0]) : NULL;
}
