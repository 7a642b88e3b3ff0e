#include "lib/git/credentials.h"

#include "lib/base/memory.h"

enum {
    USER_NAME_BYTES_MAX = 19, /* a token can stand in a user name's place, and is longer */
    CREDENTIALS_BYTES_MAX = 8192,
};

static bool holds_any(struct slice text, const char *const *words)
{
    AUTO_FREE char *string = slice_copy(text);
    for (; *words; words++)
        if (strcasestr(string, *words))
            return true;
    return false;
}

/* `${NPM_TOKEN}` stands for a variable. */
static bool is_reference(struct slice value)
{
    struct slice name;
    bool is_quoted = slice_skip_prefix(&value, "\"");
    return slice_skip_prefix(&value, "${") && slice_take_until(&value, '}', &name) &&
           slice_is(value, is_quoted ? "\"" : "");
}

bool credentials_in_setting(struct slice line)
{
    static const char *const in_keys[] = { "_auth",  "token",   "password",    "smtppass", "secret",
                                           "apikey", "api_key", "extraheader", NULL };
    static const char *const in_values[] = {
        "token=",      "password=",  "secret=", "key=",        "bearer ", "authorization:",
        "private key", "pass pass:", "ghp_",    "github_pat_", "glpat-",  NULL
    };
    struct slice value = line, key, section;
    if (!slice_take_until(&value, '=', &key))
        return false;
    /* What comes before the key itself is a host or a branch, which may have any name. */
    while (slice_take_until(&key, ']', &section) || slice_take_until(&key, ':', &section))
        ;
    value = slice_trim(value);
    return value.len > 0 && !is_reference(value) &&
           (holds_any(key, in_keys) || holds_any(value, in_values));
}

/* The length of the credentials, with their `@`, at the start of what follows a URL's `://`. People
 * paste passwords that hold an unescaped `/` or `@`. */
static size_t credentials_len(struct slice text)
{
    size_t len = 0;
    bool has_colon = false, is_port = true;
    for (size_t i = 0; i < text.len && i < CREDENTIALS_BYTES_MAX && !isspace(text.ptr[i]); i++) {
        uint8_t byte = text.ptr[i];
        if (byte == '/' && (len > 0 || is_port))
            break;
        is_port &= !has_colon || isdigit(byte);
        has_colon |= byte == ':' && len == 0;
        len = byte == '@' ? i + 1 : len;
    }
    return has_colon || len > USER_NAME_BYTES_MAX + 1 ? len : 0;
}

bool credentials_strip_urls(struct slice line, struct buffer *out)
{
    bool had_any = false;
    for (const uint8_t *found; (found = memmem(line.ptr, line.len, "://", 3));) {
        struct slice part = slice_take_up_to(&line, (size_t)(found - line.ptr) + 3);
        buffer_append(out, part.ptr, part.len);
        had_any |= slice_take_up_to(&line, credentials_len(line)).len > 0;
    }
    buffer_append(out, line.ptr, line.len);
    return had_any;
}

bool credentials_in_line(struct slice line)
{
    AUTO_BUFFER struct buffer nowhere = buffer_with_limit(0);
    return credentials_in_setting(line) || credentials_strip_urls(line, &nowhere);
}
