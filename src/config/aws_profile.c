#include "config/aws_profile.h"

#include <ctype.h>

#include "lib/base/file.h"

static const char *const unsupported_keys[] = {
    "credential_process", "role_arn",      "source_profile",
    "sso_session",        "sso_start_url", "web_identity_token_file",
};

struct profile {
    bool is_found;
    const char *unsupported_key;
    struct slice id, secret, token;
};

static void wipe_string(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}

void aws_keys_done(struct aws_keys *keys)
{
    wipe_string(keys->id);
    wipe_string(keys->secret);
    wipe_string(keys->token);
    *keys = (struct aws_keys){ 0 };
}

static bool is_word(const char *text)
{
    if (!text || !*text)
        return false;
    while (isgraph((unsigned char)*text))
        text++;
    return !*text;
}

bool aws_keys_are_usable(const struct aws_keys *keys)
{
    return is_word(keys->id) && is_word(keys->secret) && (!keys->token || is_word(keys->token));
}

static bool names_profile(struct slice section, bool is_prefixed, const char *name)
{
    section = slice_trim(section);
    if (is_prefixed &&
        (!slice_skip_prefix(&section, "profile") || section.len == 0 || !isblank(section.ptr[0])))
        return false;
    section = slice_trim(section);
    struct slice quoted;
    if (is_prefixed && slice_skip_prefix(&section, "\""))
        return slice_take_until(&section, '"', &quoted) && slice_is(quoted, name);
    return slice_is(section, name);
}

static struct slice without_comment(struct slice value)
{
    for (size_t i = 1; i < value.len; i++)
        if (isblank(value.ptr[i - 1]) && (value.ptr[i] == '#' || value.ptr[i] == ';'))
            value.len = i;
    return slice_trim(value);
}

static void apply_setting(struct profile *profile, struct slice key, struct slice value)
{
    if (slice_is_in_any_case(key, "aws_access_key_id"))
        profile->id = value;
    else if (slice_is_in_any_case(key, "aws_secret_access_key"))
        profile->secret = value;
    else if (slice_is_in_any_case(key, "aws_session_token"))
        profile->token = value;
    for (size_t i = 0; i < ARRAY_LEN(unsupported_keys); i++)
        if (slice_is_in_any_case(key, unsupported_keys[i]) && !profile->unsupported_key)
            profile->unsupported_key = unsupported_keys[i];
}

/* A comment needs no handling: with its # or ; it is neither a section nor a known key. */
static void overlay(struct profile *profile, struct slice text, bool is_prefixed, const char *name)
{
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    bool is_inside = false;
    while (text.len > 0) {
        struct slice line = slice_trim(slice_take_field(&text, '\n')), part;
        if (slice_skip_prefix(&line, "[")) {
            is_inside =
                slice_take_until(&line, ']', &part) && names_profile(part, is_prefixed, name);
            profile->is_found |= is_inside;
        } else if (is_inside && slice_take_until(&line, '=', &part)) {
            apply_setting(profile, slice_trim(part), without_comment(line));
        }
    }
}

static char *copy_value(struct slice value)
{
    return value.len > 0 ? slice_copy(value) : NULL;
}

int aws_profile_parse(const char *profile, struct slice config, struct slice credentials,
                      struct aws_keys *keys, struct error *err)
{
    struct profile found = { 0 };
    overlay(&found, config, true, profile);
    if (!found.is_found)
        overlay(&found, config, false, profile);
    overlay(&found, credentials, false, profile);

    if (!found.is_found)
        return error_set(err, -ENOENT,
                         "AWS profile \"%s\" is in neither the config nor the credentials file",
                         profile);
    if (found.unsupported_key)
        return error_set(err, -ENOTSUP, "AWS profile \"%s\" %s %s; only static keys are supported",
                         profile,
                         found.unsupported_key == unsupported_keys[0] ? "uses" : "declares",
                         found.unsupported_key);
    if (found.id.len == 0 || found.secret.len == 0)
        return error_set(err, -EINVAL, "AWS profile \"%s\" has no %s", profile,
                         found.id.len == 0 ? "aws_access_key_id" : "aws_secret_access_key");
    *keys = (struct aws_keys){ copy_value(found.id), copy_value(found.secret),
                               copy_value(found.token) };
    if (!aws_keys_are_usable(keys))
        return error_set(
            err, -EINVAL,
            "AWS profile \"%s\" has a key with a space, or a character outside printable ASCII",
            profile);
    return 0;
}

static int read_file(int fd, const char *name, struct buffer *text, struct error *err)
{
    int r = fd < 0 ? fd : file_read_all(fd, text);
    return r < 0 && r != -ENOENT ? error_system(err, r, "cannot read the AWS %s file", name) : 0;
}

int aws_profile_read(const char *profile, const int files[AWS_FILE_COUNT], struct aws_keys *keys,
                     struct error *err)
{
    AUTO_CLOSE int config_fd = files[AWS_FILE_CONFIG];
    AUTO_CLOSE int credentials_fd = files[AWS_FILE_CREDENTIALS];
    AUTO(buffer_wipe) struct buffer config = buffer_with_limit(AWS_FILE_MAX);
    AUTO(buffer_wipe) struct buffer credentials = buffer_with_limit(AWS_FILE_MAX);
    int r = read_file(config_fd, "config", &config, err)
                ?: read_file(credentials_fd, "credentials", &credentials, err);
    if (r < 0)
        return r;
    return aws_profile_parse(profile, buffer_slice(&config), buffer_slice(&credentials), keys, err);
}
