#include "lib/git/secret_names.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/macros.h"

/* What `is_env_file`, `is_key_file` and `is_public_file` of the standard library say, in the syntax
 * of gitignore(5): the last line that matches counts. */
/* clang-format off */
static const char *const secret_names[] = {
    "id_*", "!id_*.*", "id_*.bak", "id_*.old", ".env-*", ".env_*", "!id_*/", "!.env-*/", "!.env_*/",
    "*.env", "*.env~", ".env.*", "[#].env*#", "*.env.bak", "*.env.local", "..env*.sw*", ".envrc",
    ".envrc~", ".envrc.*", ".dev.vars", ".dev.vars~", ".dev.vars.*", ".flaskenv",
    "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", ".netrc", ".pypirc",
    ".git-credentials", ".pgpass", "credentials.json", ".credentials.json", "*.tfvars",
    "*.tfvars.json", "*.tfstate", "*.tfstate*.backup",
    "!*.example", "!*.sample", "!*.template", "!cacert.pem",
};
/* clang-format on */

void secret_names_append(struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_LEN(secret_names); i++)
        buffer_printf(out, "%s\n", secret_names[i]);
}

bool secret_names_match(const char *name)
{
    bool is_secret = false;
    size_t len = strlen(name);
    for (size_t i = 0; i < ARRAY_LEN(secret_names); i++) {
        bool is_exception = secret_names[i][0] == '!';
        /* Most names are told by their last letter, which is much quicker. */
        char last = secret_names[i][strlen(secret_names[i]) - 1];
        if (len > 0 && (last == '*' || last == name[len - 1]) &&
            fnmatch(&secret_names[i][is_exception], name, 0) == 0)
            is_secret = !is_exception;
    }
    return is_secret;
}

enum role secret_names_role(const char *name)
{
    return secret_names_match(name) ? ROLE_TOKEN : !strcmp(name, ".npmrc") ? ROLE_NPMRC : ROLE_NONE;
}
