#include "supervisor/run/supervisor.h"

#include <inttypes.h>

#include "config/disclosure.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/commands/shell.h"
#include "supervisor/decide/history/store.h"
#include "supervisor/peers/mcp/reader.h"
#include "supervisor/peers/setup.h"
#include "supervisor/run/agent.h"
#include "supervisor/run/ingress.h"
#include "supervisor/run/journalling.h"
#include "supervisor/run/self.h"
#include "supervisor/run/sources.h"
#include "supervisor/run/undecided.h"
#include "supervisor/sandbox/process_view.h"

#define HISTORY_NAME "history.db"

struct supervisor {
    struct inheritance inheritance; /* the agent's, as Box was started */
    struct job job;
    struct sources sources;
    struct box_dir *box_dir;
    struct processes processes;
    struct runtime runtime;
    struct agent agent;
};

static int judge_host(const struct config *config, struct processes *processes,
                      struct host_sockets *sockets, struct error *err)
{
    int r = processes_judge(config, processes, err);
    if (r == 0)
        r = shell_check(config, processes, err);
    if (r < 0)
        return r;
    disclose_credential_stores(processes);
    for (size_t i = 0; i < config->ingress_count; i++)
        ingress_disclose(&config->ingresses[i]);
    return host_sockets_judge(config, processes, sockets, err);
}

static int open_box(struct supervisor *supervisor, const char *config_file, struct error *err)
{
    int r = sources_load(&supervisor->sources, config_file, err);
    if (r < 0)
        return r;
    const struct config *config = supervisor->sources.config;
    if (!config->agent)
        return processes_judge(config, &supervisor->processes, err);
    r = box_dir_open(config, false, &supervisor->box_dir, err);
    if (r == 0)
        r = judge_host(config, &supervisor->processes, &supervisor->runtime.sockets, err);
    if (r < 0)
        return r;

    struct runtime *runtime = &supervisor->runtime;
    runtime->config = config;
    runtime->processes = &supervisor->processes;
    runtime->box_dir = supervisor->box_dir;
    runtime->operator_umask = supervisor->inheritance.umask;
    return telemetry_open(config, supervisor->box_dir->root.path, &runtime->telemetry, err);
}

static int install_policy(struct supervisor *supervisor, struct error *err)
{
    struct runtime *runtime = &supervisor->runtime;
    const char *policy_path = runtime->config->policy.path;
    const char *subject = policy_path ? path_last_name(policy_path) : "<no authored policy>";
    AUTO_FREE char *history = path_join(supervisor->box_dir->private.path, HISTORY_NAME);
    struct enforcer_options options = { .policy = supervisor->sources.policy,
                                        .history_path = history,
                                        .record_is_committed = supervisor->box_dir->is_committed,
                                        .telemetry = runtime->telemetry,
                                        .only_logs = runtime->config->only_logs,
                                        .credential_stores = &runtime->processes->credential_stores,
                                        .home = runtime->config->home };
    int r = enforcer_new(&options, &runtime->enforcer, err);
    if (r == 0)
        r = box_dir_commit(supervisor->box_dir, err);
    if (r < 0) {
        telemetry_record_control(runtime->telemetry, "policy_refused", subject, NULL, err->text);
        return r;
    }
    undecided_add_warnings(supervisor->sources.policy, runtime->processes,
                           &supervisor->sources.warnings);
    sources_print_warnings(&supervisor->sources);
    telemetry_record_control(runtime->telemetry, "policy_installed", subject, NULL, NULL);
    return mcp_readers_start(runtime->config, runtime->enforcer, runtime->telemetry, &runtime->mcp,
                             err);
}

static int start_services(struct supervisor *supervisor, const struct run_request *request,
                          struct error *err)
{
    struct runtime *runtime = &supervisor->runtime;
    AUTO_CLOSE int receiver = telemetry_connect_receiver(runtime->telemetry);
    if (receiver < 0)
        return error_system(err, receiver, "telemetry setup failed");
    int r = runtime_init(runtime, receiver, err);
    if (r == 0)
        r = journalling_start(runtime, request, err);
    if (r == 0)
        r = launcher_wait_ready(runtime->launcher, runtime->box_dir->run.path, err);
    if (r == 0)
        r = agent_prepare(&supervisor->agent, runtime, request->directory, err);
    if (r == 0)
        r = ingress_open_declared(runtime, &supervisor->agent.network.network, err);
    if (r == 0)
        r = box_dir_mark_live(supervisor->box_dir, runtime->ports[PORT_PROXY], err);
    return r < 0 ? r : egress_wait_ready(runtime->egress, err);
}

static void disclose(const struct runtime *runtime)
{
    launcher_disclose(runtime->launcher);
    log_notice("starting workload");
    log_each(LOG_AS_NOTICE, &runtime->disclosures);
    if (runtime->config->runs_any_program)
        disclose_briefly(runtime->processes);
    else
        disclose_sandboxes(runtime->processes);
}

static void mention_denials(uint64_t count, const char *choice_words)
{
    if (count > 0)
        log_notice("%" PRIu64 " denial%s; to see %s: box log %s --denied", count,
                   count == 1 ? "" : "s", count == 1 ? "it" : "them", choice_words);
}

static void tear_down(struct supervisor *supervisor, const struct run_request *request,
                      const char *failure)
{
    struct runtime *runtime = &supervisor->runtime;
    enforcer_end_waits(runtime->enforcer);
    agent_done(&supervisor->agent);
    job_done(&supervisor->job);
    runtime_done(runtime);
    if (runtime->telemetry) {
        uint64_t denials = telemetry_count_denials(runtime->telemetry);
        /* Before the lock goes, so that the next run's records come after these. */
        telemetry_close(runtime->telemetry, failure);
        mention_denials(denials, request->choice_words);
    }
    journalling_end(runtime, request->choice_options);
    egress_stop(runtime->egress);
    launcher_stop(runtime->launcher);
    box_dir_free(supervisor->box_dir);
    processes_done(&supervisor->processes);
    sources_done(&supervisor->sources);
}

int supervisor_run(const struct run_request *request, struct error *err)
{
    struct supervisor supervisor = { .job = JOB_NONE };
    int r = self_prepare(&supervisor.inheritance, &supervisor.runtime.launcher, err);
    if (r == 0)
        r = egress_start(&supervisor.runtime.egress, err);
    if (r == 0)
        r = job_init(&supervisor.job, err);
    if (r == 0)
        r = open_box(&supervisor, request->config_file, err);
    if (r == 0)
        r = install_policy(&supervisor, err);
    const struct process *agent = &supervisor.processes.agent;
    if (r == 0 && agent->canonical_home)
        request->prepare_home(agent->workspace, supervisor.runtime.config->home,
                              agent->canonical_home);
    if (r == 0)
        r = start_services(&supervisor, request, err);
    if (r == 0) {
        disclose(&supervisor.runtime);
        r = agent_run(&supervisor.agent, &supervisor.job, request->arguments,
                      &supervisor.inheritance, err);
    }
    tear_down(&supervisor, request, r < 0 ? err->text : NULL);
    return r;
}

int supervisor_check(const char *config_file, struct error *err)
{
    AUTO(sources_done) struct sources sources = { 0 };
    /* Root must see the files as a run would. */
    int r = self_drop_capabilities(err);
    if (r >= 0)
        r = sources_load(&sources, config_file, err);
    if (r < 0)
        return r;

    const struct config *config = sources.config;
    AUTO(processes_done) struct processes processes = { 0 };
    AUTO(host_sockets_done) struct host_sockets sockets = { 0 };
    AUTO_FREE char *history = string_format("%s/private/" HISTORY_NAME, config->box_dir);
    AUTO_STRINGS struct strings notices = { 0 };
    bool is_committed = false;
    r = box_dir_check(config, &is_committed, err);
    if (r == 0)
        r = judge_host(config, &processes, &sockets, err);
    if (r == 0)
        r = telemetry_check(config, err);
    if (r == 0 && (r = store_find(history, is_committed, NULL, err)) < 0)
        error_prepend(err, "policy staging failed");
    if (r == 0)
        r = setup_check(config, &notices, err);
    if (r < 0)
        return r;

    undecided_add_warnings(sources.policy, &processes, &sources.warnings);
    sources_print_warnings(&sources);
    log_each(LOG_AS_NOTICE, &notices);
    disclose_sandboxes(&processes);
    return 0;
}
