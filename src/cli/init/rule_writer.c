#include "cli/init/rule_writer.h"

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/value.h"

static void end_clause(struct rule_writer *writer)
{
    if (writer->is_open)
        buffer_append_string(writer->out, "\n}");
    writer->is_open = false;
}

void begin_clause(struct rule_writer *writer, const char *keyword)
{
    end_clause(writer);
    writer->keyword = keyword;
}

void begin_rule(struct rule_writer *writer, const char *head)
{
    buffer_append_string(writer->out, head);
    begin_clause(writer, "when");
}

void end_rule(struct rule_writer *writer)
{
    end_clause(writer);
    buffer_append_string(writer->out, ";\n");
}

void begin_term(struct rule_writer *writer)
{
    if (writer->is_open)
        buffer_append_string(writer->out, " ||\n  ");
    else
        buffer_printf(writer->out, "\n%s {\n  ", writer->keyword);
    writer->is_open = true;
}

void append_pattern(struct rule_writer *writer, const char *path, const char *pattern)
{
    AUTO_FREE char *spelling = path_abbreviate(path, writer->home);
    buffer_append_byte(writer->out, '"');
    for (struct slice rest = slice_of_string(spelling); rest.len > 0;) {
        struct slice character = rest;
        bool is_valid = text_take_character(&rest, &(uint32_t){ 0 });
        character.len -= rest.len;
        if (!is_valid || !literal_append_pattern_part(writer->out, character))
            buffer_append_byte(writer->out, '*');
    }
    buffer_printf(writer->out, "%s\"", pattern);
}

void match_pattern(struct rule_writer *writer, const char *path, const char *pattern)
{
    begin_term(writer);
    buffer_append_string(writer->out, "context.input.path like ");
    append_pattern(writer, path, pattern);
}

void match_name(struct rule_writer *writer, const char *path)
{
    AUTO_FREE char *spelling = path_abbreviate(path, writer->home);
    if (!text_is_utf8(slice_of_string(spelling)) || strchr(spelling, '*')) {
        match_pattern(writer, path, "");
        return;
    }
    begin_term(writer);
    buffer_append_string(writer->out, "context.input.path == ");
    literal_append_string(writer->out, slice_of_string(spelling));
}

void match_tree(struct rule_writer *writer, const char *path)
{
    match_name(writer, path);
    match_pattern(writer, path, "/*");
}

void match_trees(struct rule_writer *writer, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        match_tree(writer, paths->items[i]);
}

void match_operation(struct rule_writer *writer, const char *type, const char *name)
{
    begin_term(writer);
    buffer_printf(writer->out, "context.input.operation == Box::%s::\"%s\"", type, name);
}
