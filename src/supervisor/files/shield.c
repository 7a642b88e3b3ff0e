#include "supervisor/files/shield.h"

#include <linux/openat2.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/project/project.h"

#define NOT_LOOKED_AT (-EBADF)

static struct project_watch *project_of(const struct operation *operation)
{
    return operation->caller->mediator->rules->project;
}

static bool reads_roles(const struct operation *operation)
{
    return operation->caller->mediator->rules->enforcer->reads_roles;
}

static bool is_missing(int file)
{
    return file == -ENOENT || file == -ENOTDIR;
}

/* The workload can still write to its lock, so what takes effect is the copy that was reviewed. */
static int install_config(struct operation *operation)
{
    const struct target *lock = operation->target, *config = operation->new_name;
    mode_t mode = (config->fd < 0 ? lock : config)->status.st_mode & 0666;
    int r = file_replace(config->parent, config->entry_name,
                         buffer_slice(&operation->shield->config), mode, false);
    return r < 0 ? r : or_errno(unlinkat(lock->parent, lock->entry_name, 0));
}

static void review_config(struct shield *shield, struct operation *operation)
{
    struct project_watch *project = project_of(operation);
    const struct target *lock = operation->target, *config = operation->new_name;
    if (!project_is_config_lock(project, lock->path) || !project_owns_lock(project, lock->fd))
        return;
    AUTO_FREE char *its_lock = string_format("%s.lock", config->path);
    struct error err;
    if (!text_equal(its_lock, lock->path))
        return;
    shield->config = buffer_with_limit(EXAMINER_OUTPUT_BYTES_MAX);
    shield->is_reviewed = project_review_config(project, config->path, config->fd, lock->fd,
                                                &shield->config, &err) == 0;
    if (shield->is_reviewed)
        operation->act = install_config;
    else
        shield->objection = string_copy(err.text);
}

static int file_in_question(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    if (!asked->target && shield->implied == NOT_LOOKED_AT)
        shield->implied = mounts_open_host(asked->path);
    return asked->target ? asked->target->fd : shield->implied;
}

static bool is_of_destination(const struct path_question *asked)
{
    const struct operation *operation = asked->operation;
    return asked->kind == FS_RENAME &&
           (asked->target ? asked->target == operation->new_name
                          : !path_is_beneath(asked->path, operation->target->path));
}

static bool object(struct shield *shield, const char *reason)
{
    string_replace(&shield->objection, string_copy(reason));
    return false;
}

static bool opens_to_read(const struct path_question *asked)
{
    return asked->operation->open_call && asked->kind == FS_READ_CONTENT;
}

static bool opens_only_to_read(const struct path_question *asked)
{
    return opens_to_read(asked) &&
           (asked->operation->open_call->flags & (O_ACCMODE | O_TRUNC)) == O_RDONLY;
}

static bool has_known_content(struct shield *shield, int file)
{
    const struct path_question *asked = shield->asked;
    struct project_watch *project = project_of(asked->operation);
    if (fstat(file, &shield->judged) < 0)
        return false;
    bool needs_copy = opens_to_read(asked);
    fd_close(&shield->draft);
    shield->draft = project_hold_draft(project, &shield->judged, needs_copy ? &shield->copy : NULL);
    if (shield->draft >= 0)
        return true;
    if (needs_copy && (shield->copy = project_copy(file)) < 0)
        return false;
    int content = needs_copy ? shield->copy : file;
    if ((shield->is_npmrc && !project_npmrc_holds_token(project, content)) ||
        project_is_known(project, asked->path, file, content))
        return true;
    if (needs_copy)
        fd_close(&shield->copy);
    return false;
}

/* The operator may later write a secret under this name. So the file there must be a regular one
 * with no other name and no open descriptor, through which the workload could go on reading it. */
static bool is_known(struct softening *softening)
{
    struct shield *shield = (struct shield *)softening;
    const struct path_question *asked = shield->asked;
    const struct operation *operation = asked->operation;
    const struct target *source = operation->target;
    bool makes_link = operation->new_name && !source->is_moving;
    if (makes_link || (asked->kind == FS_SYMLINK && asked->target))
        return false;
    if (is_of_destination(asked) && !asked->target)
        return shield->moved >= 0;
    /* What it replaces has been judged already. */
    if (is_of_destination(asked))
        return source->fd < 0 ||
               (target_is(source, S_IFREG) && source->status.st_nlink == 1 &&
                (!project_is_held(source->fd) ||
                 object(shield, "a file must be closed before it gets a secret's name")));

    int file = file_in_question(shield);
    bool makes_node = operation->takes_umask && !operation->open_call;
    if (is_missing(file))
        return asked->target && !makes_node;
    return file >= 0 && !project_is_git_config(project_of(operation), asked->path) &&
           has_known_content(shield, file);
}

static int give_copy(struct operation *operation)
{
    return open_give(operation->caller, operation->shield->copy, operation->open_call->flags);
}

static void narrow_open(struct shield *shield, int access_mode)
{
    shield->narrowed = *shield->operation->open_call;
    shield->narrowed.flags = (shield->narrowed.flags & ~O_ACCMODE) | access_mode;
    shield->operation->open_call = &shield->narrowed;
}

/* Go opens each new file for both directions, seldom reads it, and would find its size out of date
 * with a draft. Its programs make their own system calls, from low addresses. */
static bool is_go_making_file(const struct operation *operation)
{
    return (operation->open_call->flags & (O_TRUNC | O_EXCL)) &&
           operation->caller->notification.data.instruction_pointer <= UINT32_MAX;
}

static void keep_from_reading_on(struct shield *shield)
{
    struct operation *operation = shield->operation;
    bool is_for_both = (operation->open_call->flags & O_ACCMODE) == O_RDWR;
    if (shield->copy >= 0 && opens_only_to_read(shield->asked)) {
        operation->act = give_copy;
    } else if (is_for_both && !is_go_making_file(operation)) {
        shield->gets_draft = true;
    } else {
        narrow_open(shield, O_WRONLY);
        AUTO_FREE char *text = string_format("%s has a secret's name, so it is opened only to "
                                             "write, and must be opened again to read",
                                             operation->target->typed);
        if (is_for_both)
            denials_note(operation->caller, text, text);
    }
}

void shield_init(struct shield *shield, struct operation *operation)
{
    *shield = (struct shield){ .softening.is_known = is_known,
                               .implied = NOT_LOOKED_AT,
                               .moved = -1,
                               .mask = -1,
                               .operation = operation,
                               .copy = -1,
                               .draft = -1 };
    operation->shield = shield;
    if (operation->target->is_moving && reads_roles(operation))
        review_config(shield, operation);
}

void shield_done(struct shield *shield)
{
    fd_close(&shield->implied);
    fd_close(&shield->moved);
    fd_close(&shield->mask);
    fd_close(&shield->copy);
    fd_close(&shield->draft);
    buffer_wipe(&shield->config);
    buffer_done(&shield->repository);
    free(shield->objection);
}

static bool may_touch_lock(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    const struct operation *operation = asked->operation;
    struct project_watch *project = project_of(operation);
    if (operation->new_name || !project_is_config_lock(project, asked->path))
        return false;
    if (is_missing(asked->target->fd)) {
        shield->makes_lock = operation->open_call != NULL;
        return shield->makes_lock;
    }
    /* A second removal at the same moment could hit a lock that git outside has made since. */
    return asked->kind == FS_REMOVE_FILE ? project_release_lock(project, asked->target->fd)
                                         : project_owns_lock(project, asked->target->fd);
}

static bool may_make_repository(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    struct project_watch *project = project_of(asked->operation);
    if (asked->kind != FS_CREATE_DIR || asked->target->fd != -ENOENT ||
        asked->target->is_dead_end || !text_equal(path_last_name(asked->path), ".git") ||
        !project_contains(project, asked->path) ||
        project_role(project, asked->path, CHANGE_NEW_REPOSITORY))
        return false;
    struct error err;
    shield->repository = buffer_with_limit(EXAMINER_OUTPUT_BYTES_MAX);
    if (project_plan_repository(project, asked->path, &shield->repository, &err) == 0)
        return true;
    buffer_truncate(&shield->repository, 0);
    return object(shield, err.text);
}

/* libgit2 starts a repository's configuration as an empty file, and then changes it as git does. */
static bool may_make_empty_config(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    if (!asked->operation->open_call || asked->target->fd != -ENOENT ||
        !project_is_new_config(project_of(asked->operation), asked->path))
        return false;
    narrow_open(shield, O_RDONLY);
    return true;
}

/* The text of the link that the change would leave at the path in question. */
static int read_new_link(const struct path_question *asked, char text[PATH_MAX])
{
    const struct operation *operation = asked->operation;
    const struct target *source = operation->target;
    if (asked->kind == FS_SYMLINK)
        return snprintf(text, PATH_MAX, "%s", (const char *)operation->arguments);
    if (asked->target && asked->target == operation->new_name)
        return target_is(source, S_IFLNK) ? link_read(source->fd, "", text) : -EINVAL;
    if (!operation->new_name || !is_of_destination(asked))
        return -EINVAL;
    /* From the directory's own descriptor, since the whole path may be too long. */
    return link_read(source->fd, &asked->path[strlen(operation->new_name->path) + 1], text);
}

static bool sets_times_of_directory(const struct path_question *asked)
{
    return asked->kind == FS_WRITE_CONTENT && asked->target && target_is(asked->target, S_IFDIR);
}

static enum role role_of_change(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    struct project_watch *project = project_of(asked->operation);
    char text[PATH_MAX];
    int len = read_new_link(asked, text);
    if (len > 0 ? project_link_may_reach_box_home(project, asked->path, text)
                : len != -EINVAL && len != -ENOENT) {
        object(shield, "a link to the box's home could lead git to any repository; copy instead");
        return ROLE_REPOSITORY;
    }
    bool sets_times = sets_times_of_directory(asked);
    /* A directory that is moved into place may hold a link. */
    enum change change = asked->kind == FS_CREATE_DIR || sets_times ? CHANGE_DIRECTORY
                         : asked->kind == FS_REMOVE_FILE            ? CHANGE_REMOVAL
                         : asked->kind == FS_SET_PERMISSIONS        ? CHANGE_MODE
                         : len > 0 || !asked->target                ? CHANGE_LINK
                                                                    : CHANGE_ANY;
    return project_role(project, asked->path, change);
}

static bool has_secret_link(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    const struct target *target = asked->target;
    struct project_watch *project = project_of(asked->operation);
    enum role followed = target && !target_is(target, S_IFDIR) ? target->link_role : ROLE_NONE;
    enum role role = sets_times_of_directory(asked)
                         ? ROLE_NONE
                         : project_linked_role(project, asked->path, followed);
    /* A link must not loosen what closes the file under its own name. */
    shield->is_npmrc =
        role != ROLE_TOKEN && (text_equal(path_last_name(asked->path), ".npmrc") ||
                               (role && !permits_foresee(asked->operation->caller->mediator->rules,
                                                         asked->path, FS_READ_CONTENT)));
    return role != ROLE_NONE;
}

static bool holds_token(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    struct project_watch *project = project_of(asked->operation);
    /* `npm login` would add one in place, so that is a secret's name whatever the file holds. */
    if (has_secret_link(shield) || shield->is_npmrc)
        return true;
    if (!project_is_git_config(project, asked->path))
        return false;
    int file = file_in_question(shield);
    /* An editor may add one in place. */
    if (opens_only_to_read(asked) && !strstr(path_last_name(asked->path), ".lock") &&
        target_is(asked->target, S_IFREG)) {
        file = shield->copy = project_copy(file);
        if (file < 0)
            return true;
    }
    return file < 0 ? !asked->target && !is_missing(file)
                    : project_config_holds_token(project, asked->path, file);
}

/* A new link changes nothing where it points. Nor does removing what is missing, or a directory,
 * which must be empty: git tries both as it tidies up. */
static bool is_idle(const struct path_question *asked)
{
    if (!asked->target)
        return asked->kind == FS_SYMLINK;
    return asked->kind == FS_REMOVE_DIR || (asked->kind == FS_REMOVE_FILE && asked->target->fd < 0);
}

const char *shield_ask(const struct path_question *asked)
{
    struct shield *shield = asked->operation->shield;
    shield->asked = asked;
    shield->softening.was_waived = shield->softening.may_mask = shield->is_npmrc = false;
    fd_close(&shield->implied);
    shield->implied = NOT_LOOKED_AT;

    bool is_change = action_of(asked->kind) != ACTION_FS_READ;
    if ((!is_change && asked->kind != FS_READ_CONTENT) || shield->is_reviewed ||
        !reads_roles(asked->operation))
        return NULL;
    if (is_idle(asked) || (is_change && (may_touch_lock(shield) || may_make_repository(shield) ||
                                         may_make_empty_config(shield))))
        return NULL;
    enum role role = is_change ? role_of_change(shield) : ROLE_NONE;
    return role_name(!role && holds_token(shield) ? ROLE_TOKEN : role);
}

void shield_note_permit(struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    const struct operation *operation = asked->operation;
    bool was_waived = shield->softening.was_waived;
    shield->notes_writer |= was_waived && asked->kind == FS_WRITE_CONTENT;
    if (shield->repository.len > 0)
        project_note_repository(project_of(operation), buffer_slice(&shield->repository));
    if ((was_waived || shield->copy >= 0) && opens_to_read(asked))
        keep_from_reading_on(shield);
    if (is_of_destination(asked)) {
        if (was_waived)
            project_note_written(project_of(operation),
                                 asked->target ? operation->target->fd : shield->moved,
                                 &shield->judged);
        fd_close(&shield->moved);
    } else if (was_waived && asked->kind == FS_RENAME && !asked->target) {
        shield->moved = take_fd(&shield->implied);
    }
}

/* Git would store the copy in place of the file. It needs its configuration, though. */
static int open_mask(const struct shield *shield)
{
    const struct path_question *asked = shield->asked;
    struct project_watch *project = project_of(asked->operation);
    char program[PATH_MAX];
    if (!shield->softening.may_mask || asked->kind != FS_READ_CONTENT ||
        caller_link(asked->operation->caller, "exe", program) < 0 ||
        (text_equal(path_last_name(program), "git") &&
         !project_is_git_config(project, asked->path)))
        return -1;
    return project_mask(project, asked->path, shield->is_npmrc, asked->target->fd);
}

bool shield_foresees_success(struct shield *shield, const struct request *request)
{
    if (enforcer_would_permit(shield->operation->caller->mediator->rules->enforcer, request,
                              &shield->softening))
        return true;
    AUTO_CLOSE int mask = open_mask(shield);
    return mask >= 0;
}

void shield_note_denial(struct shield *shield, struct buffer *text)
{
    const struct open_call *call = shield->operation->open_call;
    if (call && (call->flags & (O_ACCMODE | O_TRUNC | O_CREAT)) == O_RDONLY)
        shield->mask = open_mask(shield);
    if (shield->mask >= 0)
        buffer_append_string(text, " The program was given a masked copy.");
    if (shield->objection)
        buffer_printf(text, " (%s)", shield->objection);
}

int shield_note_opened(const struct operation *operation, int fd)
{
    struct shield *shield = operation->shield;
    struct project_watch *project = project_of(operation);
    if (fd < 0)
        return fd;
    if (shield->makes_lock)
        project_note_lock(project, fd);
    AUTO_CLOSE int held = take_fd(&shield->draft);
    if (shield->notes_writer && held < 0)
        project_note_written(project, fd, &shield->judged);
    int flags = operation->open_call ? operation->open_call->flags : O_WRONLY;
    if (!shield->gets_draft && !(shield->notes_writer && (flags & O_ACCMODE) == O_WRONLY))
        return fd;
    shield->draft = project_open_draft(project, operation->target->path, fd, shield->copy, flags);
    return shield->draft;
}
