#include "supervisor/traced/backend.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "lib/base/memory.h"
#include "lib/wire/launcher.h"
#include "lib/wire/shell_call.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/traced/traced.h"

pthread_mutex_t traced_lock = PTHREAD_MUTEX_INITIALIZER;

static int attach(struct mediator *mediator, const struct mediator_setup *setup)
{
    char directory[PATH_MAX];
    int r = own_fd_describe(setup->confinement.root, directory);
    if (r < 0 || setup->confinement.pid1 <= 1)
        return r < 0 ? r : -EPROTO;
    struct backend_state *state = mediator->backend_state = NEW(struct backend_state);
    state->keeper = setup->confinement.pid1;
    state->network = setup->plan->network ? setup->plan->network->namespace : -1;
    layout_init(&state->layout, setup->plan->view, directory);
    return 0;
}

static void detach(struct mediator *mediator)
{
    AUTO_FREE struct backend_state *state = take_ptr(&mediator->backend_state);
    if (!state)
        return;
    layout_done(&state->layout);
    redirections_done(state);
}

static int tell_system_name(const struct caller *caller, uint64_t result)
{
    struct utsname system;
    uname(&system);
    strncpy(system.nodename, BOX_HOST_NAME, sizeof(system.nodename));
    return caller_write(caller, result, &system, sizeof(system));
}

static bool handle(struct caller *c, int64_t *ret)
{
    const __u64 *a = c->notification.data.args;
    int first = (int)a[0];
    /* clang-format off */
    switch (c->notification.data.nr) {
    case SYS_getcwd:      *ret = traced_getcwd(c, a[0], a[1]); break;
    case SYS_uname:       *ret = tell_system_name(c, a[0]); break;
    case SYS_socket:      *ret = traced_socket(c, first, (int)a[1], (int)a[2]); break;
    case SYS_socketpair:  *ret = -EOPNOTSUPP; break;
    case SYS_listen:      *ret = traced_listen(c, first, (int)a[1]); break;
    case SYS_accept:      *ret = traced_accept(c, first, a[1], a[2], 0); break;
    case SYS_accept4:     *ret = traced_accept(c, first, a[1], a[2], (int)a[3]); break;
    case SYS_getsockname: *ret = traced_tell_name(c, first, false, a[1], a[2]); break;
    case SYS_getpeername: *ret = traced_tell_name(c, first, true, a[1], a[2]); break;
    case SYS_getsockopt:  *ret = traced_tell_option(c, first, (int)a[1], (int)a[2], a[3], a[4]); break;
        /* clang-format on */
    case SYS_ioctl:
        if ((unsigned)a[1] != TIOCGPTPEER)
            return false;
        *ret = traced_open_peer(c, first, (int)a[2]);
        break;
    case SYS_prctl:
        if (a[1] == SHELL_CALL_MEANT_EXEC)
            *ret = traced_tell_meant_exec(c, a[2]);
        else if (a[1] == SHELL_CALL_IS_CANONICAL)
            *ret = traced_is_canonical(c, a[2]);
        else
            return false;
        break;
    default:
        return false;
    }
    return true;
}

const struct mediator_backend traced_mediator_backend = {
    .performs_all = true,
    .attach = attach,
    .detach = detach,
    .open = traced_open,
    .name = traced_name,
    .note_opened = traced_note_opened,
    .apply_umask = traced_apply_umask,
    .copy_descriptor = traced_copy_descriptor,
    .find_file = traced_find_file,
    .is_waiting = traced_is_waiting,
    .add_fd = traced_add_fd,
    .answer = traced_answer,
    .give_path = traced_give_path,
    .enter = traced_enter,
    .let_run = traced_let_run,
    .exec = traced_exec,
    .bind_file = traced_bind_file,
    .bind = traced_bind,
    .connect = traced_connect,
    .handle = handle,
};
