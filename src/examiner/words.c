#include "examiner/words.h"

#include <limits.h>

#include "lib/base/text.h"

#define SEPARATORS " \t\r\n;&|<>(){}[]\"'`=,:!\\"

static void add_word(struct slice word, struct strings *words)
{
    const uint8_t *slash = word.len > 0 ? memchr(word.ptr, '/', word.len) : NULL;
    if (slash && word.ptr[0] == '$')
        word = slice_of(slash, word.len - (size_t)(slash - word.ptr));
    if (word.len > 0 && word.len < PATH_MAX && !memchr(word.ptr, '$', word.len))
        strings_add_owned(words, slice_copy(word));
}

static void add_quoted(struct slice line, uint8_t quote, struct strings *words)
{
    for (struct slice before, part;
         slice_take_until(&line, quote, &before) && slice_take_until(&line, quote, &part);)
        if (memchr(part.ptr, ' ', part.len))
            add_word(part, words);
}

static void add_line(struct slice line, struct strings *words)
{
    add_quoted(line, '"', words);
    add_quoted(line, '\'', words);
    for (struct slice separator; line.len > 0; slice_take(&line, 1, &separator))
        add_word(slice_take_before_any(&line, SEPARATORS), words);
}

void words_of_script(struct slice text, struct strings *words)
{
    while (text.len > 0) {
        struct slice line = slice_trim(slice_take_field(&text, '\n'));
        if (slice_skip_prefix(&line, "#!") || !slice_skip_prefix(&line, "#"))
            add_line(line, words);
    }
}

static bool skip_key(struct slice *text)
{
    static const char *const keys[] = { "command", "args", "entry", "run", "notify", "Helper" };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        struct slice rest = *text;
        if (!slice_skip_prefix(&rest, keys[i]))
            continue;
        slice_skip_prefix(&rest, "\"");
        rest = slice_trim(rest);
        if (slice_skip_prefix(&rest, ":") || slice_skip_prefix(&rest, "=")) {
            *text = slice_trim(rest);
            return true;
        }
    }
    return false;
}

/* Up to the quote that no backslash escapes. */
static struct slice take_string(struct slice *text)
{
    size_t len = 1;
    while (len < text->len && text->ptr[len] != '"')
        len += text->ptr[len] == '\\' ? 2 : 1;
    return slice_take_up_to(text, len + 1);
}

/* The lines of a YAML block are indented at least as far as its first. */
static struct slice take_block(struct slice *text)
{
    slice_take_field(text, '\n');
    struct slice start = *text, indent = slice_of(text->ptr, 0);
    while (indent.len < text->len && text->ptr[indent.len] == ' ')
        indent.len++;
    while (text->len > indent.len &&
           (text->ptr[0] == '\n' || slice_equal(slice_of(text->ptr, indent.len), indent)))
        slice_take_field(text, '\n');
    return slice_of(start.ptr, start.len - text->len);
}

void words_of_settings(struct slice text, struct strings *words)
{
    for (struct slice skipped; text.len > 0;) {
        if (!skip_key(&text))
            slice_take(&text, 1, &skipped);
        else if (text.len > 0 && text.ptr[0] == '"')
            words_of_script(take_string(&text), words);
        else if (slice_skip_prefix(&text, "|") || slice_skip_prefix(&text, ">"))
            words_of_script(take_block(&text), words);
        else
            words_of_script(slice_take_field(&text, slice_skip_prefix(&text, "[") ? ']' : '\n'),
                            words);
    }
}

bool word_names_script(const char *word)
{
    return text_matches("*[!/].@(sh|bash|zsh|py|js|mjs|cjs|ts|mts|rb|pl|php|lua|awk|sed)", word);
}

bool word_names_data(const char *word)
{
    return text_matches("*@(.md|.lock|-lock.json|-lock.yaml)", word);
}
