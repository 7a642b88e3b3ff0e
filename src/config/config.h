/* box.toml as typed values. Loading checks the file's shape; process.h checks it against the host.
 * Defaults are filled in, and a string is NULL only where its comment says so. The strings of
 * its tables lie in the configuration's `document` or `storage`. */
#pragma once

#include <sys/types.h>

#include "config/destination.h"
#include "config/toml.h"
#include "lib/base/buffer.h"
#include "lib/base/string_list.h"
#include "lib/url/url.h"
#include "lib/wire/shim.h"

enum {
    BOX_NAME_BYTES_MAX = 32,
    CONFIG_BYTES_MAX = 4 * MIB,
    CONFIG_POLICY_BYTES_MAX = 4 * MIB,
    CONFIG_TABLES_MAX = 256, /* of each of tool, mcp, egress and telemetry */
    CONFIG_DESTINATIONS_MAX = 4096,
    CONFIG_OPENINGS_MAX = 256, /* in one `ingress` or `sockets` */
    CONFIG_TOOLCHAINS_MAX = 1024,
    CONFIG_VARIABLES_MAX = 4096, /* in one `env` */
};

/* In the order of the disclosure. */
enum grant_list {
    LIST_READ,
    LIST_WRITE,
    LIST_READ_FILE,
    LIST_WRITE_FILE,
    LIST_LIST,
    LIST_METADATA,
    LIST_EXEC,
    LIST_DENY,
    LIST_DENY_WRITE, /* takes writing away, and makes no grant */
    LIST_COUNT,
};

const char *grant_list_name(enum grant_list list);

struct path_entry {
    const char *spelling;
    char *path; /* absolute: `~` expanded, and no `.`, doubled or trailing slash */
    unsigned line;
};

struct path_list {
    struct path_entry *entries;
    size_t count;
};

enum process_kind {
    PROCESS_AGENT,
    PROCESS_TOOL,
    PROCESS_SERVER,
};

struct process_table {
    enum process_kind kind;
    const char *name;  /* the label; "agent" for the agent */
    const char *title; /* "[agent]", "[tool.git]", "[mcp.fetch]" */
    unsigned line;
    struct strings command;     /* never empty; see config_expand_command() */
    const char *workspace;      /* NULL if not declared */
    struct strings env;         /* NAME=value */
    struct strings inherit_env; /* names, in which `*` stands for any text */
    bool has_inherit_env;
    struct path_list lists[LIST_COUNT];
    bool has_wildcards;       /* some argument is a `*` that the client fills in */
    struct path_list sockets; /* an entry that names a variable has no `path` */
    bool native_egress;       /* contain_egress = false */
    bool native_policy;       /* the effective setting */
};

/* An [[agent.ingress]] or [[shell.ingress]] table. */
struct ingress {
    struct authority listen; /* its host is an address */
    uint16_t workload_port;
    bool is_for_agent;
};

enum secret_source {
    SECRET_NONE,
    SECRET_ENV,
    SECRET_AWS,
    SECRET_CREDSD,
    SECRET_CREDSD_TOKEN,
    SECRET_PROGRAM,
};

static inline bool secret_signs(enum secret_source source)
{
    return source == SECRET_AWS || source == SECRET_CREDSD;
}

#define SECRET_REFERENCE_MARK "{ref}"

/* A [secret-source.<scheme>] table. */
struct secret_program {
    const char *scheme;
    unsigned line;
    struct strings command;
    bool prints_json;
    struct strings passed_names;  /* of variables; each may end in `*` */
    struct strings secret_names;  /* the same, of those that no sandbox may get */
    struct strings private_paths; /* `reads` and `deny`, absolute */
};

/* Takes a name, or a NAME=value entry. */
bool secret_program_takes(const struct secret_program *program, const char *variable);

enum secret_placement {
    PLACEMENT_HEADER,
    PLACEMENT_BASIC_AUTH,
    PLACEMENT_QUERY_PARAM,
};

/* Where a credential comes from and goes; never the credential. A string that does not apply is
 * "". With SECRET_NONE all are NULL. */
struct secret_binding {
    enum secret_source source;
    const char *name;     /* the variable, profile, credential, or what a program is asked for */
    size_t program;       /* among the secret programs */
    const char *field;    /* of a program's secret that is a JSON object */
    int64_t refresh_s;    /* zero for never */
    const char *variable; /* that holds the placeholder */
    enum secret_placement placement;
    const char *header;
    const char *prefix;
    const char *param;
    bool inject_always;
    const char *phantom_prefix;
};

/* Whether one fetch serves both. */
bool secrets_share_source(const struct secret_binding *a, const struct secret_binding *b);
/* Why a value, which may be NULL, cannot be a secret; or NULL. */
const char *secret_flaw(const char *value);

/* Where a route's requests really go. Without one, `url` is NULL. */
struct backend {
    const char *url;
    struct secret_binding auth;
    const char *aws_service, *aws_region; /* "" unless `auth` signs */
};

/* An [egress.<name>] table, or an [mcp.<name>] one with type = "http". */
struct route {
    const char *name;
    bool is_mcp;
    struct destination *destinations;
    size_t destination_count;
    struct secret_binding secret; /* with a backend it gives a placeholder, and is never read */
    struct secret_binding second_secret; /* SECRET_NONE, or SECRET_ENV as `secret` then is */
    struct backend backend;
};

/* The secret that the route's requests carry. */
static inline const struct secret_binding *route_credential(const struct route *route)
{
    return route->backend.url ? &route->backend.auth : &route->secret;
}

enum target_kind {
    TARGET_FILE,
    TARGET_OTLP,
};

enum target_include {
    INCLUDE_DENY = 1 << 0,
    INCLUDE_PERMIT = 1 << 1,
    INCLUDE_TRACE = 1 << 2,
    INCLUDE_LOGS = 1 << 3,
    INCLUDE_METRICS = 1 << 4,
};

struct telemetry_target {
    const char *name;
    unsigned line;
    enum target_kind kind;
    const char *destination; /* an absolute path, or a URL with a scheme and no trailing slash */
    unsigned include;
    uint64_t bytes_max;           /* of a file with its parts; 0 if it is never rotated */
    struct secret_binding secret; /* SECRET_NONE, or SECRET_ENV in a header */
    /* The parts of an otlp target's URL. */
    bool uses_tls;
    const char *host; /* as in a destination */
    uint16_t port;
    const char *base_path; /* "" or "/..." */
};

/* A file that this run's authority came from. */
struct source_file {
    char *path;  /* canonical; NULL for the policy of a box that has none */
    char *entry; /* the directory entry that named it: `path`, or a link that leads there */
    dev_t device;
    ino_t inode;
    struct buffer text;
};

struct journal_settings {
    bool is_enabled;
    uint64_t bytes_max;
    size_t runs_max;
    struct strings rebuildable; /* relative to the workspace */
};
void source_file_done(struct source_file *source);

struct config {
    struct toml_node document;
    struct strings storage;
    char *file_as_typed;
    struct source_file file;
    struct source_file policy;
    char *home_as_given;
    char *home; /* canonical */

    const char *name;
    char *box_dir;                 /* its parent is canonical; it need not exist itself */
    const char *policy_as_written; /* NULL if there is none */
    struct process_table *agent;   /* NULL if there is none */
    struct process_table *tools;
    size_t tool_count;
    struct process_table *servers; /* type = "stdio" */
    size_t server_count;
    struct secret_program *secret_programs;
    size_t secret_program_count;
    struct strings upgraded_hosts; /* canonical */
    struct route *routes;
    size_t route_count;
    struct telemetry_target *targets; /* none: the default file */
    size_t target_count;
    struct strings shell_programs; /* bare names or absolute paths */
    bool runs_any_program;         /* programs = "any" */
    struct path_list toolchains;
    struct path_list shell_sockets;
    struct ingress *ingresses;
    size_t ingress_count;
    struct shell_limits shell_limits;
    bool only_logs; /* enforcement = "log_only" */
    bool native_policy;
    struct journal_settings journal;
    bool records_every_decision;
    uint64_t records_bytes_max; /* of the default file with its parts */
};

/* Reads box.toml and its policy, and takes the operator's home from $HOME. Creates nothing. */
int config_load(const char *file, struct config **ret, struct error *err) MUST_CHECK;
/* The same, but the policy file and the parent of box_dir need not exist yet. */
int config_load_for_authoring(const char *file, struct config **ret, struct error *err) MUST_CHECK;
/* Reads the policy file as it is now into the zeroed `file`, which stays so if there is none. */
int config_read_policy(const struct config *config, struct source_file *file, struct error *err)
    MUST_CHECK;
void config_free(struct config *config);

static inline void config_release(struct config **config)
{
    config_free(*config);
}
#define AUTO_CONFIG AUTO(config_release)

/* The part of loading that does no I/O. `file_as_typed` and `home` must be set already. */
int config_parse(struct config *config, struct slice text, struct error *err) MUST_CHECK;

/* Adds the table's command to `argv`, with each ${OTEL_...} replaced by that variable of
 * `variables`, a list of NAME=value. */
void config_expand_command(const struct process_table *table, const struct strings *variables,
                           struct strings *argv);

/* The alias through which the agent starts any program as a command. */
#define ANY_PROGRAM_ALIAS "box-command"

/* Adds the names in <box_dir>/bin: the shells, Python, that one, and each stdio server's program.
 */
void config_alias_names(const struct config *config, struct strings *names);

bool config_is_wildcard(const struct process_table *server, size_t index);
/* The index of the server that a run of `alias` means, or a negative errno. The arguments count
 * only where servers share the alias, or one has wildcards. */
int config_choose_server(const struct config *config, const char *alias, const struct strings *argv,
                         const struct strings *variables, struct error *err) MUST_CHECK;

/* Turns the reason in `err` into the refusal of `entry`. */
void config_refuse_entry(const struct config *config, const struct process_table *table,
                         const struct path_entry *entry, struct error *err);
