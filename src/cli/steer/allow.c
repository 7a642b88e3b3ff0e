#include <stdio.h>
#include <unistd.h>

#include "cli/choice.h"
#include "cli/steer/allowance.h"
#include "cli/steer/policy_file.h"
#include "cli/suggest/withheld.h"
#include "cli/verb.h"
#include "config/protected.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/url/address.h"
#include "lib/url/url.h"
#include "lib/wire/gateway.h"
#include "policy/decide.h"

static struct allowance allowance;
static bool restarts;

static void add_forbids(struct policy *policy, struct request request, struct strings *names)
{
    struct decision decision;
    policy_preview(policy, &request, 0, &decision);
    for (size_t i = 0; decision.cause == CAUSE_FORBIDDEN && i < decision.rule_count; i++)
        strings_add_once(names, decision.rules[i]->name);
}

/* Tries the plainest requests that the permit is for. */
static void warn_of_forbids(struct policy *policy, const struct wanted_permit *wanted)
{
    AUTO_STRINGS struct strings names = { 0 };
    struct request request = wanted->request;
    if (request.action <= ACTION_FS_OTHER) {
        AUTO_FREE char *inner = path_join(request.fs.path, "a");
        const char *paths[] = { request.fs.path, wanted->is_wide ? inner : request.fs.path };
        enum fs_operation read = wanted->is_wide ? FS_ENUMERATE : FS_READ_CONTENT;
        for (size_t i = 0; i < ARRAY_LEN(paths); i++, read = FS_READ_CONTENT) {
            if (request.action == ACTION_FS_READ || wanted->also_reads)
                add_forbids(policy,
                            (struct request){ ACTION_FS_READ, .fs = { paths[i], read, NULL } },
                            &names);
            if (request.action != ACTION_FS_READ)
                add_forbids(
                    policy,
                    (struct request){ ACTION_FS_WRITE, .fs = { paths[i], FS_WRITE_CONTENT, NULL } },
                    &names);
        }
    } else if (request.action == ACTION_NET_CONNECT || request.action == ACTION_TCP_CONNECT) {
        struct net_input *net = &request.net;
        struct ip_address address;
        net->port = net->port ?: HTTPS_PORT;
        bool is_local = text_is_one_of(net->host, "localhost " HOST_LOOPBACK_NAME);
        net->ip = address_parse(is_local ? "127.0.0.1" : net->host, &address) ? address.text : NULL;
        add_forbids(policy, request, &names);
        if (request.action == ACTION_NET_CONNECT)
            add_forbids(policy,
                        (struct request){ ACTION_HTTP_REQUEST,
                                          .http = { net->host, net->port, "GET", "/", 0, true } },
                        &names);
    } else {
        add_forbids(policy, request, &names);
    }
    for (size_t i = 0; i < names.count; i++)
        log_warning("the forbid `%s` still applies, and a forbid beats every permit",
                    names.items[i]);
}

/* A rule that could not be put in force is taken out again, so that it holds up no later one. */
static int put_in_force(const struct policy_edit *edit, bool is_new, struct error *err)
{
    AUTO_STRINGS struct strings notices = { 0 };
    /* Of the policy's warnings, only those that the new rule has caused are shown. */
    int r =
        client_reload(allowance.config, restarts ? RELOAD_ENDING_COMMANDS : RELOAD_AFTER_A_MOMENT,
                      false, &notices, err);
    /* Commands can open a single file although their view leaves its directory out. */
    if (r == -EBUSY && allowance.wanted.request.action == ACTION_FS_READ &&
        allowance.wanted.request.fs.operation == FS_READ_CONTENT)
        r = client_reload(allowance.config, RELOAD_AHEAD_OF_VIEW, false, &notices, err);
    if (r == -EINPROGRESS) {
        log_notice("%s", err->text);
        return true;
    }
    log_each(LOG_AS_NOTICE, &notices);
    if (r == 0 || r == -ESRCH)
        return r == 0;
    struct error failure;
    if (is_new && r != -ETIMEDOUT && policy_file_undo(edit, &failure) == 0)
        return error_wrap(err, r, "the rule was not added");
    return error_wrap(err, r, "the rule is in %s, but not yet in force",
                      allowance.config->policy.path);
}

static int allow(const char *config_file, struct error *err)
{
    credential_stores_find(allowance.config, &allowance.stores);
    int r = allowance_read(&allowance, err);
    if (r < 0)
        return r;
    const char *reason =
        withheld_as_dangerous(allowance.config, &allowance.stores, &allowance.wanted.request);
    AUTO_FREE char *rule = permit_text(&allowance.wanted);
    if (reason || !rule)
        return error_set(err, -EPERM, "the rule was not added: %s",
                         reason ?: "a policy can spell only UTF-8");

    AUTO_POLICY_EDIT struct policy_edit edit = { 0 };
    int is_new = policy_file_add(config_file, "Added by `box allow`", rule, &edit, err);
    int is_in_force = is_new < 0 ? is_new : put_in_force(&edit, is_new, err);
    if (is_in_force < 0)
        return is_in_force;
    dprintf(STDOUT_FILENO, "%s\n", rule);
    log_notice("%s %s, and %s", is_new ? "added to" : "already in", allowance.config->policy.path,
               is_in_force ? "in force" : "in force from the next run");
    sources_print_warnings(&edit.sources);
    warn_of_forbids(edit.sources.policy, &allowance.wanted);
    return 0;
}

static int run(struct verb_call *call, struct error *err)
{
    if (allowance.is_tcp + allowance.writes + allowance.is_program + allowance.is_mcp +
            allowance.is_last >
        1)
        return error_set(err, -EINVAL_USAGE,
                         "give one of --tcp, --write, --program, --mcp and --last");
    allowance.what = call->words.count > 0 ? call->words.items[0] : NULL;
    if (call->words.count != (allowance.is_last ? 0 : 1) || (allowance.what && !*allowance.what))
        return error_set(err, -EINVAL_USAGE, "name one thing to allow, or give --last");
    int r = choice_load_box(call, config_load, err);
    allowance.config = call->config;
    return r ?: allow(call->box.config_file, err);
}

const struct verb verb_allow = {
    .name = "allow",
    .arguments =
        "[--tcp | --write | --program | --mcp | --last] [WHAT] [--restart] " AGENT_OPTION_ARGUMENTS,
    .summary = "Add one permit to the policy, and put it in force",
    .details = "  WHAT           HOST or HOST:PORT for HTTP, or a PATH to read\n"
               "  --tcp          plain TCP to HOST:PORT\n"
               "  --write        change PATH as well as read it\n"
               "  --program      run a program, given by its name or its path\n"
               "  --mcp          call SERVER, or only SERVER/TOOL\n"
               "  --last         what the latest run was last denied\n"
               "  --restart      end the commands that cannot go on under the new "
               "policy\n" AGENT_OPTION_DETAILS "\n"
               "It prints the rule, and works on a stopped box too. A directory includes all that\n"
               "is beneath it.\n",
    .grammar = TAKES_BOX | TAKES_WORDS,
    .options =
        OPTIONS({ "tcp", .flag = &allowance.is_tcp }, { "write", .flag = &allowance.writes },
                { "program", .flag = &allowance.is_program }, { "mcp", .flag = &allowance.is_mcp },
                { "last", .flag = &allowance.is_last }, { "restart", .flag = &restarts }),
    .run = run,
};
