/* Which policy is in force: the first, those that replace it, and the tools that they are checked
 * against. */
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/sys/thread.h"
#include "policy/decide.h"
#include "policy/outlook.h"
#include "policy/temporal/monitor.h"
#include "supervisor/decide/approvals.h"
#include "supervisor/decide/enforcer.h"
#include "supervisor/decide/history/history.h"

/* Under the lock, once there are other threads. */
static int put_in_force(struct enforcer *enforcer, struct policy *policy, struct strings *resets,
                        struct error *err)
{
    struct monitor *monitor = policy_monitor(policy);
    int64_t latest_ns = 0;
    int r = enforcer->history ? history_serve(enforcer->history, monitor,
                                              enforcer->options.clock_ns(), resets, &latest_ns, err)
                              : 0;
    if (r < 0)
        return r;
    if (latest_ns > enforcer->last_time_ns)
        enforcer->last_time_ns = latest_ns;
    size_t temporal_rule_count;
    monitor_rules(monitor, &temporal_rule_count);
    enforcer->keeps_time = temporal_rule_count > 0;
    enforcer->reads_roles = policy_reads_roles(policy);
    for (unsigned i = 0; i < FIXED_ACTION_COUNT; i++)
        enforcer->observes_outcomes[i] = policy_observes_outcomes(policy, i);
    enforcer->policy = policy_retain(policy);
    return 0;
}

int enforcer_new(const struct enforcer_options *options, struct enforcer **ret_enforcer,
                 struct error *err)
{
    struct enforcer *enforcer = NEW(struct enforcer);
    *enforcer = (struct enforcer){ .options = *options,
                                   .feed.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };
    enforcer->options.clock_ns = options->clock_ns ?: clock_wall_ns;
    enforcer->approvals = approvals_new(&enforcer->feed);
    AUTO_STRINGS struct strings resets = { 0 };
    int r = 0;
    if (options->history_path)
        r = history_open(options->history_path, options->record_is_committed,
                         options->fold_interval ?: HISTORY_FOLD_INTERVAL, &enforcer->history, err);
    if (r == 0)
        r = put_in_force(enforcer, options->policy, &resets, err);
    if (r < 0) {
        enforcer_free(enforcer);
        return error_wrap(err, r, "policy staging failed");
    }
    for (size_t i = 0; options->record_is_committed && i < resets.count; i++)
        log_notice("%s", resets.items[i]);
    *ret_enforcer = enforcer;
    return 0;
}

void enforcer_free(struct enforcer *enforcer)
{
    if (!enforcer)
        return;
    history_close(enforcer->history, enforcer->options.clock_ns());
    policy_free(enforcer->policy);
    approvals_free(enforcer->approvals);
    free(enforcer);
}

int enforcer_check_policy(struct enforcer *enforcer, struct policy *policy, struct error *err)
{
    AUTO_LOCK(&enforcer->lock);
    return policy_check_catalogs(policy, enforcer->policy, err);
}

int enforcer_replace_policy(struct enforcer *enforcer, struct policy *policy,
                            struct strings *notices, struct error *err)
{
    pthread_mutex_lock(&enforcer->lock);
    struct policy *earlier = enforcer->policy;
    int r = policy_check_catalogs(policy, earlier, err);
    if (r == 0)
        r = put_in_force(enforcer, policy, notices, err);
    if (r == 0) {
        policy_take_catalogs(policy, earlier);
        if (enforcer->changes)
            ++*enforcer->changes;
    }
    pthread_mutex_unlock(&enforcer->lock);
    if (r < 0)
        return r;
    approvals_forget_always(enforcer->approvals);
    policy_free(earlier);
    return 0;
}

struct policy *enforcer_retain_policy(struct enforcer *enforcer)
{
    AUTO_LOCK(&enforcer->lock);
    return policy_retain(enforcer->policy);
}

int enforcer_set_catalog(struct enforcer *enforcer, const char *server, struct catalog *catalog,
                         struct error *err)
{
    AUTO_LOCK(&enforcer->lock);
    return policy_set_catalog(enforcer->policy, server, catalog, err);
}

bool enforcer_awaits_server(struct enforcer *enforcer, const char *server)
{
    AUTO_LOCK(&enforcer->lock);
    return policy_awaits_server(enforcer->policy, server);
}
