#include "cli/init/settings.h"

#include <fnmatch.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define BLANKS " \t"
#define URL_ENDS BLANKS "\r\n\"'"

bool settings_mention_secret(const char *text)
{
    static const char *const words[] = {
        "token", "passw", "passphrase", "secret",  "credential", "key",    "header",
        "_auth", "-auth", "authident",  "authori", "username",   "cookie", "otp",
    };
    AUTO_FREE char *rest = string_copy(text);
    for (char *url = strstr(rest, "://"); url; url = strstr(url, "://"))
        memset(url, ' ', strcspn(url, URL_ENDS));
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        for (const char *at = strcasestr(rest, words[i]); at; at = strcasestr(&at[1], words[i]))
            if (strncasecmp(&at[1], "author", strlen("author")) != 0)
                return true;
    return false;
}

char *settings_remove_logins(const char *text)
{
    AUTO_BUFFER struct buffer clean = buffer_with_limit(strlen(text));
    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *address = &mark[strlen("://")];
        buffer_append(&clean, text, (size_t)(address - text));
        /* Go lists its proxies with `,` and `|`. A password may hold either, and a stray slash. */
        size_t len = strcspn(address, URL_ENDS);
        const char *next = memmem(address, len, "://", strlen("://"));
        const char *end = next ?: &address[len];
        text = address;
        for (const char *c = address; c < end; c++)
            if (*c == '@' && (!memchr(address, '/', (size_t)(c - address)) ||
                              (c[-1] != '/' && memchr(address, ':', (size_t)(c - address)))))
                text = &c[1];
        const char *query = memchr(text, '?', (size_t)(end - text));
        if (query) {
            buffer_append(&clean, text, (size_t)(query - text));
            text = &query[strcspn(query, URL_ENDS ",|")];
        }
    }
    buffer_append_string(&clean, text);
    return string_copy(buffer_string(&clean));
}

/* Follows a value over its lines. */
struct value_scan {
    int depth;              /* of brackets and braces */
    const char *long_quote; /* the triple quote that is open, or NULL */
};

/* Returns the length of `line` without its comment. */
static size_t scan_line(struct value_scan *scan, const char *line)
{
    char quote = '\0';
    size_t i = 0;
    for (; line[i]; i++) {
        const char *triple = text_starts_with(&line[i], "\"\"\"") ? "\"\"\""
                             : text_starts_with(&line[i], "'''")  ? "'''"
                                                                  : NULL;
        if (!quote && triple && (!scan->long_quote || text_equal(scan->long_quote, triple))) {
            scan->long_quote = scan->long_quote ? NULL : triple;
            i += 2;
        } else if (line[i] == '\\' && line[i + 1] && quote != '\'') {
            i++;
        } else if (scan->long_quote) {
            continue;
        } else if (quote || line[i] == '"' || line[i] == '\'') {
            quote = !quote ? line[i] : line[i] == quote ? '\0' : quote;
        } else if (strchr("#;", line[i]) && (i == 0 || strchr(BLANKS, line[i - 1]))) {
            break;
        } else {
            scan->depth += !!strchr("[{", line[i]) - (scan->depth > 0 && strchr("]}", line[i]));
        }
    }
    return i;
}

struct settings_filter {
    const struct strings *dropped;
    struct buffer out, entry;
    char *section; /* "" before the first */
    bool had_secret;
};

static bool is_dropped(const struct settings_filter *filter, const char *entry)
{
    /* npm's keys hold colons, so one ends a key only before a blank. */
    size_t len = strcspn(entry, BLANKS "\n=");
    AUTO_FREE char *key = string_copy_n(entry, len > 0 && entry[len - 1] == ':' ? len - 1 : len);
    AUTO_FREE char *full = string_format("%s.%s", filter->section, key);
    for (size_t i = 0; i < filter->dropped->count; i++)
        if (fnmatch(filter->dropped->items[i], key, FNM_CASEFOLD) == 0 ||
            fnmatch(filter->dropped->items[i], full, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static void finish_entry(struct settings_filter *filter)
{
    const char *whole = buffer_string(&filter->entry), *entry = &whole[strspn(whole, BLANKS)];
    AUTO_FREE char *clean = settings_remove_logins(whole);
    if (entry[0] == '[') {
        const char *name = &entry[strspn(entry, "[" BLANKS)];
        string_replace(&filter->section, string_copy_n(name, strcspn(name, "]" BLANKS)));
        /* One that is never closed has swallowed the lines after it. */
        buffer_append(&filter->out, clean, strcspn(clean, "\n"));
        buffer_append_byte(&filter->out, '\n');
    } else if (*entry && !is_dropped(filter, entry)) {
        bool is_secret = settings_mention_secret(entry) || settings_mention_secret(filter->section);
        filter->had_secret |= is_secret || !text_equal(clean, whole);
        buffer_append_string(&filter->out, is_secret ? "" : clean);
    }
    buffer_truncate(&filter->entry, 0);
}

/* Python's INI files and YAML continue a value by indenting it. These formats do not. */
static bool ignores_indents(const char *name)
{
    return text_matches("*@(.npmrc|/rc|/env|.toml)", name);
}

char *settings_filter(const char *name, struct slice text, const struct strings *dropped,
                      bool *ret_had_secret)
{
    struct settings_filter filter = { dropped, buffer_with_limit(text.len + 1),
                                      buffer_with_limit(text.len + 1), string_copy(""), false };
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    AUTO_FREE char *copy = slice_copy(text);
    struct value_scan scan = { 0 };
    size_t entry_indent = 0;
    bool is_header = false;
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
        bool is_open = scan.depth > 0 || scan.long_quote;
        size_t indent = strspn(line, BLANKS), len = scan_line(&scan, line);
        if (len <= indent)
            continue;
        if (!is_open && (indent <= entry_indent || ignores_indents(name) || is_header ||
                         filter.entry.len == 0)) {
            finish_entry(&filter);
            entry_indent = indent;
            is_header = line[indent] == '[';
        }
        buffer_append(&filter.entry, line, len);
        buffer_append_byte(&filter.entry, '\n');
    }
    finish_entry(&filter);
    *ret_had_secret = filter.had_secret;
    buffer_done(&filter.entry);
    free(filter.section);
    return buffer_take_string(&filter.out);
}
