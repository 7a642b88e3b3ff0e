#include "supervisor/files/mediator.h"

#include <sys/epoll.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/target.h"
#include "supervisor/files/terminal.h"
#include "supervisor/files/workers.h"

int mediator_start(const struct mediator_setup *setup, struct mediator **ret, struct error *err)
{
    const struct confinement *given = &setup->confinement;
    const struct sandbox_plan *plan = setup->plan;
    struct mediator *mediator = NEW(struct mediator);
    *mediator = (struct mediator){
        .rules = setup->rules,
        .view = plan->view,
        .sandbox = setup->sandbox,
        .shares_host_network = !plan->network,
        .doorway = plan->network ? plan->network->doorway : NULL,
        .hooks = setup->hooks,
        .command = setup->command,
        .traceparent = setup->traceparent ? string_copy(setup->traceparent) : NULL,
        .listener = given->listener,
        .root = plan->view->profile == PROFILE_ENVIRONMENT ? given->uncovered_root : given->root,
        .live_root = given->root,
        .uncovered_root = given->uncovered_root,
        .terminal = terminal_keep(setup->inheritance),
    };
    seen_paths_init(&mediator->denials.told);
    if (setup->search_path)
        strings_split(&mediator->search_path, setup->search_path, ':');

    if (given->backend)
        mediator->backend = *given->backend;

    int r = own_fd_directory();
    if (r >= 0 && mediator->backend.attach)
        r = mediator->backend.attach(mediator, setup);
    if (r >= 0) {
        /* The first call may already be waiting, and its hook may need the mediator. */
        *ret = mediator;
        r = workers_start(mediator);
    }
    if (r < 0) {
        *ret = NULL;
        mediator_free(mediator);
        return error_system(err, r, "cannot start the file mediator");
    }
    return 0;
}

char *mediator_resolve(struct mediator *mediator, const char *path, int *ret_file)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    if (target_find_from_root(mediator, path, &target) < 0 || target.fd < 0)
        return NULL;
    if (ret_file)
        *ret_file = take_fd(&target.fd);
    return string_copy(target.path);
}

void mediator_wait_for_processes(const struct mediator *mediator)
{
    /* The listener hangs up once no process has the filter. Each call wakes a plain poll, and an
     * epoll only for the events that it was asked about. */
    AUTO_CLOSE int watch = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = { .events = EPOLLHUP };
    if (epoll_ctl(watch, EPOLL_CTL_ADD, mediator->listener, &event) == 0)
        TEMP_FAILURE_RETRY(epoll_wait(watch, &event, 1, -1));
}

void mediator_free(struct mediator *mediator)
{
    if (!mediator)
        return;
    workers_free(mediator->workers);
    if (mediator->backend.detach)
        mediator->backend.detach(mediator);
    denials_done(&mediator->denials);
    fd_close(&mediator->listener);
    fd_close(&mediator->terminal);
    fd_close(&mediator->live_root);
    fd_close(&mediator->uncovered_root);
    strings_done(&mediator->search_path);
    free(mediator->traceparent);
    free(mediator);
}
