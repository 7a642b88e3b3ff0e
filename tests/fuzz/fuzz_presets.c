/* A package manager's settings, and a preset's template. Filtering only takes away, a token that
 * follows complete settings never comes through, and a checked template can be expanded. */
#include "cli/init/settings.h"
#include "cli/init/template.h"
#include "config/paths.h"
#include "fuzz.h"

#define TOKEN "made-up-9f3a"

static void check_settings(const char *name, const char *text)
{
    AUTO_STRINGS struct strings dropped = { 0 };
    strings_split(&dropped, "cache env.*", ' ');
    AUTO_FREE char *with_token = string_format("%s\n_authToken=" TOKEN "\n", text);
    bool had_secret;
    AUTO_FREE char *clean =
        settings_filter(name, slice_of_string(with_token), &dropped, &had_secret);
    REQUIRE(strlen(clean) <= strlen(with_token) + 1);
    REQUIRE(strstr(text, TOKEN) || !strstr(clean, TOKEN));

    AUTO_FREE char *with_login = string_format("%s https://me:" TOKEN "@host/", text);
    AUTO_FREE char *without = settings_remove_logins(with_login);
    REQUIRE(strstr(text, TOKEN) || !strstr(without, TOKEN));
}

static void check_template(const char *text)
{
    static struct error err;
    AUTO_STRINGS struct strings values = { 0 };
    strings_assign(&values, "home", "/home/me");
    if (template_check(text, &err) < 0)
        return;
    AUTO_FREE char *expanded = template_expand(text, &values);
    REQUIRE(strstr(text, "${") || text[0] == '~' || text_equal(expanded, text));
}

void fuzz(struct slice input)
{
    AUTO_FREE char *text = string_of(input);
    check_settings(".npmrc", text);
    check_settings("pip.conf", text);
    check_template(text);
    AUTO_FREE char *escaped = path_escape(text), *plain = path_unescape(escaped);
    REQUIRE(plain && text_equal(plain, text));
}
