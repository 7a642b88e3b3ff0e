/* The verbs for policy authors. They touch no box. */
#include <fcntl.h>

#include "cli/verb.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "policy/library.h"
#include "policy/trace.h"

static struct strings servers;
static bool skips_validation, explains;

static int read_input(const char *kind, const char *path, struct buffer *text, struct error *err)
{
    int r = file_read(AT_FDCWD, path, text);
    if (r == -EFBIG)
        return error_set(err, r, "%s file %s will not load: it is larger than the limit of %zu MiB",
                         kind, path, text->max_len / MIB);
    return r < 0 ? error_system(err, r, "cannot read %s file %s", kind, path) : 0;
}

static int load(struct policy_source source, struct policy **ret_policy, struct error *err)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(POLICY_BYTES_MAX);
    int r = read_input("policy", source.path, &text, err);
    if (r < 0)
        return r;
    source.text = buffer_slice(&text);
    source.home = getenv("HOME");
    AUTO_FREE char *canonical_home = source.home ? realpath(source.home, NULL) : NULL;
    source.canonical_home = canonical_home;
    source.resolve_path = canonicalize_file_name;

    AUTO_STRINGS struct strings warnings = { 0 };
    r = policy_load(&source, &warnings, ret_policy, err);
    if (r == 0)
        log_each(LOG_AS_WARNING, &warnings);
    return r;
}

static int run_check(struct verb_call *call, struct error *err)
{
    if (call->words.count != 1)
        return error_set(err, -EINVAL_USAGE, "name one policy file");
    AUTO_POLICY struct policy *policy = NULL;
    return load((struct policy_source){ .path = call->words.items[0], .mcp_servers = &servers },
                &policy, err);
}

static int run_replay(struct verb_call *call, struct error *err)
{
    if (call->words.count != 2)
        return error_set(err, -EINVAL_USAGE, "name a policy file and a trace file");
    struct policy_source source = { .path = call->words.items[0],
                                    .skips_validation = skips_validation };
    struct replay replay = { .path = call->words.items[1], .explains = explains };

    AUTO_POLICY struct policy *policy = NULL;
    AUTO_BUFFER struct buffer trace = buffer_with_limit(TRACE_BYTES_MAX),
                              results = buffer_with_limit(TRACE_BYTES_MAX);
    int r = load(source, &policy, err) ?: read_input("trace", replay.path, &trace, err);
    replay.text = buffer_slice(&trace);
    if (r == 0)
        r = trace_replay(policy, &replay, &results, err);
    if (r < 0)
        return r;
    r = file_write_all(STDOUT_FILENO, buffer_slice(&results));
    return r < 0 ? error_system(err, r, "cannot write the results") : 0;
}

static int run_library(struct verb_call *call, struct error *err)
{
    (void)call;
    int r = file_write_all(STDOUT_FILENO, slice_of_string(policy_library));
    return r < 0 ? error_system(err, r, "cannot write the library") : 0;
}

const struct verb verb_policy_library = {
    .name = "policy library",
    .arguments = "",
    .summary = "Print the macros that every policy can call",
    .details = "To change one, define a macro of the same name in your policy.\n",
    .run = run_library,
};

const struct verb verb_policy_check = {
    .name = "policy check",
    .arguments = "[--mcp-server NAME]... POLICY",
    .summary = "Load a policy as `run` does, and print its warnings",
    .details = "  --mcp-server NAME  accept rules on the tools of this MCP server\n\n"
               "The status is 0 if the policy loads, and 1 if it is refused.\n",
    .grammar = TAKES_WORDS,
    .options = OPTIONS({ "mcp-server", .values = &servers }),
    .run = run_check,
};

const struct verb verb_policy_replay = {
    .name = "policy replay",
    .arguments = "[--no-validate] [--explain] POLICY TRACE",
    .summary = "Decide each request of a trace, at the trace's times",
    .details = "  --no-validate  skip the schema and Box's own load checks\n"
               "  --explain      name the rules that decided each request\n\n"
               "A trace has one event a line:\n"
               "  @5 Box::Action::\"net:connect\"::request(input: { host: \"example.com\", port: "
               "443 })\n\n"
               "The status is 0, or 1 if the policy or the trace is refused.\n",
    .grammar = TAKES_WORDS,
    .options =
        OPTIONS({ "no-validate", .flag = &skips_validation }, { "explain", .flag = &explains }),
    .run = run_replay,
};
