#include "supervisor/sandbox/host_sockets.h"

#include <errno.h>
#include <sys/stat.h>

#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/sandbox/system_view.h"

#define SSH_AGENT_VARIABLE "SSH_AUTH_SOCK"

struct socket_search {
    const struct config *config;
    const struct processes *processes;
    struct host_sockets *sockets;
    struct error *err;
};

/* Whoever could plant a link on the way could choose any socket for the next run. */
static int check_way(const struct socket_search *search, const char *source,
                     const struct strings *links)
{
    for (size_t i = 0; i < links->count; i++)
        if (processes_can_write(search->processes, links->items[i]))
            return error_set(search->err, -EPERM, "a sandbox can change the link %s",
                             links->items[i]);
    if (path_is_within(source, search->config->box_dir))
        return error_set(search->err, -EPERM, "it is in the box's own directory");
    return 0;
}

static bool is_ssh_agent(const char *source)
{
    const char *spelled = getenv(SSH_AGENT_VARIABLE);
    AUTO_FREE char *agent = spelled ? realpath(spelled, NULL) : NULL;
    return agent && text_equal(agent, source);
}

static int judge_entry(const struct socket_search *search, const char *title,
                       const struct path_list *list, const struct path_entry *entry)
{
    const char *variable = entry->path ? NULL : &entry->spelling[1];
    const char *spelled = variable ? getenv(variable) : entry->path;
    AUTO_STRINGS struct strings links = { 0 };
    AUTO_FREE char *source =
        spelled && spelled[0] == '/' ? path_resolve_noting_links(spelled, &links) : NULL;
    struct stat status;
    if (!source || stat(source, &status) < 0) {
        log_warning("%s: the socket %s is not there, so it is left out", title, entry->spelling);
        return 0;
    }
    int r = S_ISSOCK(status.st_mode) ? check_way(search, source, &links)
                                     : error_set(search->err, -EINVAL, "%s is no socket", source);
    if (r < 0)
        return error_wrap(search->err, r, "`%s` sockets entry \"%s\" is refused (%s:%u)", title,
                          entry->spelling, search->config->file_as_typed, entry->line);

    bool is_agent = is_ssh_agent(source);
    AUTO_FREE char *shown = path_abbreviate(source, search->config->home);
    log_notice("%s: exposes %s (socket%s)", title, shown,
               is_agent ? " of the ssh agent, which signs with your keys; and your known hosts"
                        : "; whatever serves it acts outside the box");
    char *path = variable ? string_format("/.box/sockets/%s", variable) : string_copy(source);
    variable = variable ?: is_agent ? SSH_AGENT_VARIABLE : NULL;
    *ARRAY_APPEND(search->sockets->items, search->sockets->count) =
        (struct host_socket){ .list = list,
                              .source = take_ptr(&source),
                              .device = status.st_dev,
                              .inode = status.st_ino,
                              .path = path,
                              .variable = variable ? string_copy(variable) : NULL };
    return 0;
}

static int judge_list(const struct socket_search *search, const char *title,
                      const struct path_list *list)
{
    int r = 0;
    for (size_t i = 0; i < list->count && r == 0; i++)
        r = judge_entry(search, title, list, &list->entries[i]);
    return r;
}

static void add_known_hosts(const struct socket_search *search, const char *spelled)
{
    AUTO_STRINGS struct strings links = { 0 };
    AUTO_FREE char *source = path_resolve_noting_links(spelled, &links);
    if (source && file_type(source) == S_IFREG && check_way(search, source, &links) == 0)
        strings_add_owned(&search->sockets->known_hosts, take_ptr(&source));
}

int host_sockets_judge(const struct config *config, const struct processes *processes,
                       struct host_sockets *sockets, struct error *err)
{
    const struct socket_search search = { config, processes, sockets, err };
    int r = judge_list(&search, config->agent->title, &config->agent->sockets);
    if (r == 0)
        r = judge_list(&search, "[shell]", &config->shell_sockets);
    for (size_t i = 0; i < config->tool_count && r == 0; i++)
        r = judge_list(&search, config->tools[i].title, &config->tools[i].sockets);
    for (size_t i = 0; i < config->server_count && r == 0; i++)
        r = judge_list(&search, config->servers[i].title, &config->servers[i].sockets);
    if (r < 0 || sockets->count == 0)
        return r;
    AUTO_FREE char *own = path_join(config->home, ".ssh/known_hosts");
    add_known_hosts(&search, own);
    add_known_hosts(&search, "/etc/ssh/ssh_known_hosts");
    return 0;
}

void host_sockets_done(struct host_sockets *sockets)
{
    for (size_t i = 0; i < sockets->count; i++) {
        free(sockets->items[i].source);
        free(sockets->items[i].path);
        free(sockets->items[i].variable);
    }
    free(sockets->items);
    strings_done(&sockets->known_hosts);
}

/* ssh reads these two beside the one in HOME, where it can still add hosts of its own. */
static void show_known_hosts(struct view *view, const struct strings *sources)
{
    static const char *const paths[] = { "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2" };
    for (size_t i = 0; i < sources->count && i < ARRAY_LEN(paths); i++)
        view_add(view, (struct region){ .path = (char *)paths[i],
                                        .kind = REGION_BORROWED,
                                        .source = sources->items[i],
                                        .access = ACCESS_STAT | ACCESS_READ,
                                        .is_fallback = true });
}

void view_add_host_sockets(struct view *view, const struct host_sockets *sockets,
                           const struct path_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->entries[i].path)
            free(view_add_links_to(view, list->entries[i].path));
    for (const struct host_socket *at = sockets->items; at < sockets->items + sockets->count;
         at++) {
        if (at->list != list)
            continue;
        bool is_moved = !text_equal(at->path, at->source);
        view_add(view, (struct region){ .path = at->path,
                                        .kind = is_moved ? REGION_BORROWED : REGION_HOST,
                                        .source = is_moved ? at->source : NULL,
                                        .device = at->device,
                                        .inode = at->inode,
                                        .access = ACCESS_STAT | ACCESS_CONNECT,
                                        .is_granted = true });
        if (at->variable && text_equal(at->variable, SSH_AGENT_VARIABLE))
            show_known_hosts(view, &sockets->known_hosts);
    }
}

void host_sockets_add_variables(const struct host_sockets *sockets, const struct path_list *list,
                                struct strings *variables)
{
    for (const struct host_socket *at = sockets->items; at < sockets->items + sockets->count; at++)
        if (at->list == list && at->variable)
            strings_assign(variables, at->variable, at->path);
}
