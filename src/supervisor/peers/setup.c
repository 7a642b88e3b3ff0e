#include "supervisor/peers/setup.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "config/aws_profile.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/http/outer_proxy.h"
#include "lib/wire/gateway.h"

enum {
    PLACEHOLDER_DIGITS = 64,
    DISTINCT_SECRET_MIN = 8,
    WORD_MAX = 12,
};

static bool uses_source(const struct config *config, enum secret_source source)
{
    for (size_t i = 0; i < config->route_count; i++)
        if (route_credential(&config->routes[i])->source == source)
            return true;
    return false;
}

static int put_proxy(struct buffer *message, const char *lower_name, const char *upper_name,
                     struct strings *disclosures, struct error *err)
{
    const char *name = variable_or(lower_name, NULL) ? lower_name : upper_name;
    const char *url = variable_or(name, "");
    message_put_string(message, url);
    if (!*url)
        return 0;
    AUTO_OUTER_PROXY struct outer_proxy proxy = { 0 };
    int r = outer_proxy_parse(url, &proxy, err);
    if (r < 0)
        return error_wrap(err, r, "cannot use $%s", name);
    AUTO_FREE char *authority = authority_format(&proxy.authority, 0);
    strings_add_owned(disclosures,
                      string_format("the gateway goes through %s=http://%s; behind it, rules on "
                                    "`ip` see only literal addresses",
                                    name, authority));
    return 0;
}

static int put_proxies(struct buffer *message, struct strings *disclosures, struct error *err)
{
    size_t old_count = disclosures->count;
    int r = put_proxy(message, "https_proxy", "HTTPS_PROXY", disclosures, err);
    if (r == 0)
        r = put_proxy(message, "http_proxy", "HTTP_PROXY", disclosures, err);
    const char *exceptions = variable_or("no_proxy", variable_or("NO_PROXY", ""));
    message_put_string(message, exceptions);
    if (*exceptions && disclosures->count > old_count)
        strings_add_owned(disclosures,
                          string_format("the gateway goes directly to NO_PROXY=%s", exceptions));
    return r;
}

/* OpenSSL would pass over a path that it cannot read, and every request would then fail. */
static int check_roots(struct strings *disclosures, struct error *err)
{
    const char *file = variable_or("SSL_CERT_FILE", NULL),
               *dirs = variable_or("SSL_CERT_DIR", NULL);
    if (file && access(file, R_OK) < 0)
        return error_system(err, -errno, "cannot read SSL_CERT_FILE=%s", file);
    if (file)
        strings_add_owned(disclosures, string_format("the gateway trusts SSL_CERT_FILE=%s", file));
    if (dirs)
        strings_add_owned(disclosures, string_format("the gateway trusts SSL_CERT_DIR=%s", dirs));
    return 0;
}

/* Whether a value could stand in any text by chance, as do the keys that local model servers take:
 * it is very short, a plain word, or one that those servers' manuals suggest. */
static bool is_ordinary_text(const char *value)
{
    if (text_is_one_of(value, "dummy-key lm-studio no-key-required not-needed sk-no-key-required "
                              "token-abc123"))
        return true;
    size_t len = strlen(value), word_len = strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (word_len <= 1)
        word_len += strspn(value + word_len, "abcdefghijklmnopqrstuvwxyz");
    return len < DISTINCT_SECRET_MIN || (word_len == len && len <= WORD_MAX);
}

/* Routes that name one variable share its placeholder. */
static const char *placeholder_for(const struct secret_binding *secret,
                                   struct strings *placeholders)
{
    if (!secret->variable || !*secret->variable)
        return "";
    if (!strings_lookup(placeholders, secret->variable)) {
        char digits[PLACEHOLDER_DIGITS + 1];
        random_hex(digits, sizeof(digits));
        strings_add_owned(placeholders, string_format("%s=%s%s", secret->variable,
                                                      secret->phantom_prefix, digits));
    }
    return strings_lookup(placeholders, secret->variable);
}

static void put_place(struct buffer *message, const struct secret_binding *secret)
{
    message_put_number(message, secret->placement);
    message_put_string(message,
                       (secret->placement == PLACEMENT_QUERY_PARAM ? secret->param : secret->header)
                           ?: "");
}

static int put_vault(struct buffer *message, const struct config *config, const struct route *route,
                     const struct secret_binding *secret, struct strings *disclosures,
                     struct error *err)
{
    const struct secret_program *program =
        secret->source == SECRET_PROGRAM ? &config->secret_programs[secret->program] : NULL;
    AUTO_FREE char *title =
        string_format("`[%s.%s]` secret%s%s", route->is_mcp ? "mcp" : "egress", route->name,
                      program ? " from " : "", program ? program->scheme : "");
    bool is_variable = secret->source == SECRET_ENV;
    const char *value = is_variable ? getenv(secret->name) : "";
    const char *flaw = is_variable ? secret_flaw(value) : NULL;
    if (flaw)
        return error_set(err, -ENOENT, "credential setup failed: %s env://%s: the variable %s %s",
                         title, secret->name, secret->name, flaw);
    const struct route *first = is_variable ? route : config->routes;
    while (first != route && !secrets_share_source(route_credential(first), secret))
        first++;
    message_put_number(message, first - config->routes);
    message_put_string(message, title);
    message_put_number(message, program && program->prints_json);
    message_put_number(message, secret->refresh_s);
    message_put_string(message, secret->field);
    message_put_string(message, value);
    bool is_ordinary = is_variable && is_ordinary_text(value);
    message_put_number(message, is_ordinary);
    AUTO_FREE char *line = program
                               ? string_format("[secret-source.%s] runs %s outside every sandbox",
                                               program->scheme, program->command.items[0])
                               : string_format("$%s looks like a stand-in for a key, so the "
                                               "gateway scrubs it only from error replies",
                                               secret->name);
    if (program || is_ordinary)
        strings_add_once(disclosures, line);
    return 0;
}

static int put_secret(struct buffer *message, const struct config *config,
                      const struct route *route, const struct secret_binding *secret,
                      struct strings *placeholders, struct strings *disclosures, struct error *err)
{
    message_put_number(message, secret->source);
    if (secret->source == SECRET_NONE)
        return 0;
    message_put_string(message, secret->name);
    message_put_string(message, secret->variable);
    message_put_string(message, placeholder_for(secret, placeholders));
    put_place(message, secret);
    message_put_string(message, secret->prefix);
    message_put_number(message, secret->inject_always);
    return secret_signs(secret->source)
               ? 0
               : put_vault(message, config, route, secret, disclosures, err);
}

static int put_route(struct buffer *message, const struct config *config, const struct route *route,
                     struct strings *placeholders, struct strings *disclosures, struct error *err)
{
    message_put_number(message, route->is_mcp);
    message_put_string(message, route->backend.url ?: "");
    if (route->backend.url) {
        placeholder_for(&route->secret, placeholders);
        put_place(message, &route->secret);
        message_put_string(message, route->backend.aws_service);
        message_put_string(message, route->backend.aws_region);
        strings_add_owned(disclosures,
                          string_format("the gateway sends requests for %s to %s",
                                        route->destinations[0].spelling, route->backend.url));
    }
    int r =
        put_secret(message, config, route, route_credential(route), placeholders, disclosures, err)
            ?: put_secret(message, config, route, &route->second_secret, placeholders, disclosures,
                          err);
    message_put_number(message, (int64_t)route->destination_count);
    for (size_t i = 0; i < route->destination_count; i++)
        message_put_string(message, route->destinations[i].spelling);
    return r;
}

/* An SDK builds no request without keys. These are the examples of AWS's documentation. */
static void add_example_keys(struct strings *placeholders)
{
    static const char *const keys[][2] = {
        { "AWS_ACCESS_KEY_ID", AWS_EXAMPLE_KEY_ID },
        { "AWS_SECRET_ACCESS_KEY", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY" },
    };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!strings_lookup(placeholders, keys[i][0]))
            strings_assign(placeholders, keys[i][0], keys[i][1]);
}

int setup_build(const struct config *config, struct buffer *message, struct strings *placeholders,
                struct strings *disclosures, struct error *err)
{
    /* Growing would leave copies of the secrets behind. Pages that stay untouched cost nothing. */
    buffer_reserve(message, message->max_len);
    int r = check_roots(disclosures, err);
    if (r < 0 || (r = put_proxies(message, disclosures, err)) < 0)
        return r;
    AUTO_FREE char *credsd_socket = setup_credsd_socket(config);
    if (credsd_socket && credsd_socket[0] != '/')
        return error_set(err, -EINVAL, "CREDSD_SOCKET must be an absolute path");
    message_put_string(message, credsd_socket ?: "");
    message_put_strings(message, &config->upgraded_hosts);
    for (size_t i = 0; i < config->route_count && r == 0; i++)
        r = put_route(message, config, &config->routes[i], placeholders, disclosures, err);
    if (uses_source(config, SECRET_AWS) || uses_source(config, SECRET_CREDSD))
        add_example_keys(placeholders);
    return r;
}

#ifdef __SANITIZE_ADDRESS__
/* Before main(), the sanitizer's runtime reads /proc/self/environ into memory of its own. This is
 * its getenv(), which points into that copy. */
char *sanitizer_getenv(const char *name) __asm__("_ZN11__sanitizer6GetEnvEPKc");
#endif

void setup_wipe_variable(const char *name)
{
    size_t name_len = strlen(name);
    for (char **entry = environ; *entry; entry++)
        if (text_starts_with(*entry, name) && (*entry)[name_len] == '=')
            explicit_bzero(*entry + name_len + 1, strlen(*entry + name_len + 1));
    unsetenv(name);
#ifdef __SANITIZE_ADDRESS__
    char *copy = sanitizer_getenv(name);
    if (copy)
        explicit_bzero(copy, strlen(copy));
#endif
}

static void wipe_secret(const struct secret_binding *secret)
{
    if (secret->source == SECRET_ENV)
        setup_wipe_variable(secret->name);
}

void setup_wipe_secrets(const struct config *config)
{
    for (size_t i = 0; i < config->route_count; i++) {
        wipe_secret(&config->routes[i].secret);
        wipe_secret(&config->routes[i].backend.auth);
        wipe_secret(&config->routes[i].second_secret);
    }
    for (size_t i = 0; i < config->target_count; i++)
        wipe_secret(&config->targets[i].secret);
}

static char *aws_file_path(enum aws_file file, const char *home)
{
    const char *path = file == AWS_FILE_CONFIG
                           ? variable_or("AWS_CONFIG_FILE", "~/.aws/config")
                           : variable_or("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    if (text_starts_with(path, "~/"))
        return path_join(home, path + strlen("~/"));
    AUTO_FREE char *cwd = path[0] == '/' ? NULL : getcwd(NULL, 0);
    return cwd ? path_join(cwd, path) : string_copy(path);
}

void setup_list_aws_files(const struct config *config, struct strings *paths)
{
    if (uses_source(config, SECRET_AWS))
        for (enum aws_file file = 0; file < AWS_FILE_COUNT; file++)
            strings_add_owned(paths, aws_file_path(file, config->home));
}

void setup_list_secret_files(const struct config *config, struct strings *paths)
{
    setup_list_aws_files(config, paths);
    for (size_t i = 0; i < config->secret_program_count; i++)
        strings_extend(paths, &config->secret_programs[i].private_paths, 0);
}

/* A FIFO must not stall the thread that decides. */
int setup_open_aws_file(const char *path)
{
    return or_errno(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

char *setup_credsd_socket(const struct config *config)
{
    return uses_source(config, SECRET_CREDSD) || uses_source(config, SECRET_CREDSD_TOKEN)
               ? string_copy(variable_or("CREDSD_SOCKET", "/run/credsd/credsd.sock"))
               : NULL;
}

/* A connected Unix stream can never be given another peer. */
int setup_connect(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (strlen(path) >= sizeof(address.sun_path))
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path) + 1);
    AUTO_CLOSE int fd = or_errno(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    int r = fd < 0 ? fd : or_errno(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    return r < 0 ? r : take_fd(&fd);
}

static int check_profile(const struct config *config, const char *profile, struct error *err)
{
    int files[AWS_FILE_COUNT];
    for (enum aws_file file = 0; file < AWS_FILE_COUNT; file++) {
        AUTO_FREE char *path = aws_file_path(file, config->home);
        files[file] = setup_open_aws_file(path);
    }
    AUTO_AWS_KEYS struct aws_keys keys = { 0 };
    return aws_profile_read(profile, files, &keys, err);
}

int setup_check(const struct config *config, struct strings *disclosures, struct error *err)
{
    AUTO(buffer_wipe) struct buffer message = buffer_with_limit(SETUP_MAX);
    AUTO_STRINGS struct strings placeholders = { 0 };
    int r = setup_build(config, &message, &placeholders, disclosures, err);
    for (size_t i = 0; i < config->route_count && r == 0; i++)
        if (route_credential(&config->routes[i])->source == SECRET_AWS)
            r = check_profile(config, route_credential(&config->routes[i])->name, err);
    return r;
}

const char *setup_mcp_server_of(const struct config *config, const char *host)
{
    for (size_t i = 0; i < config->route_count; i++) {
        const struct route *route = &config->routes[i];
        for (size_t j = 0; route->is_mcp && j < route->destination_count; j++)
            if (destination_matches_host(&route->destinations[j], host))
                return route->name;
    }
    return NULL;
}
