/* A running box is found by its socket, and a stopped one among those that `box init` has made. */
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/steer/client.h"
#include "cli/verb.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static void print_column(const char *path, const char *home, int width)
{
    AUTO_FREE char *spelling = path_abbreviate(path, home);
    AUTO_FREE char *text = text_escaped(slice_of_string(spelling));
    printf("  %-*s", width, text);
}

struct box_list {
    const char *home;
    struct strings rows; /* the state, workspace and box.toml of each */
    int width;
};

static void add_row(struct box_list *list, const char *state, const char *workspace,
                    const char *file)
{
    if (strings_contain(&list->rows, file))
        return;
    strings_add(&list->rows, state);
    strings_add(&list->rows, workspace);
    strings_add(&list->rows, file);
    AUTO_FREE char *spelling = path_abbreviate(workspace, list->home);
    if ((int)strlen(spelling) > list->width)
        list->width = (int)strlen(spelling);
}

/* Gives -ESRCH if it is not running, and another error if it is someone else's or does not answer.
 */
static int add_if_running(struct box_list *list, const char *box_dir)
{
    struct error ignored;
    AUTO_STRINGS struct strings reply = { 0 };
    AUTO_CLOSE int box = client_order(box_dir, OPERATOR_DESCRIBE, NULL, &reply, &ignored);
    if (box >= 0 && reply.count == 2)
        add_row(list, "running", reply.items[1], reply.items[0]);
    return box < 0 ? box : 0;
}

static bool is_own_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid() &&
           (status.st_mode & 0777) == 0700;
}

static void add_running(struct box_list *list)
{
    static const char ending[] = "/" OPERATOR_SOCKET_PATH "\n";
    FILE *sockets = fopen("/proc/net/unix", "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; sockets && getline(&line, &size, sockets) > 0;) {
        char *box_dir = strchr(line, '/'), *end = box_dir ? strstr(box_dir, ending) : NULL;
        if (end)
            *end = '\0';
        if (end && is_own_directory(box_dir))
            add_if_running(list, box_dir);
    }
    if (sockets)
        fclose(sockets);
}

static void add_configured(struct box_list *list, const char *file)
{
    struct error ignored;
    AUTO_CONFIG struct config *config = NULL;
    if (config_load_for_authoring(file, &config, &ignored) < 0) {
        add_row(list, "broken", "?", file);
        return;
    }
    int r = add_if_running(list, config->box_dir);
    if (r < 0)
        add_row(list, r == -ETIMEDOUT ? "paused" : "stopped",
                config->agent && config->agent->workspace ? config->agent->workspace : "?",
                config->file.path);
}

static int run(struct verb_call *call, struct error *err)
{
    (void)call;
    AUTO(project_done) struct project project = { 0 };
    int r = project_locate(&project, err);
    if (r < 0)
        return r;
    struct box_list list = { .home = project.home, .width = (int)strlen("WORKSPACE") };
    add_running(&list);
    struct dirent **entries = NULL;
    int count = scandir(project.configuration, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *folder = path_join(project.configuration, entry->d_name);
        AUTO_FREE char *file = path_join(folder, CONFIG_NAME);
        if (path_is_canonical(file) && path_exists_in(folder, CONFIG_NAME))
            add_configured(&list, file);
    }
    free(entries);

    if (list.rows.count > 0)
        printf("%-7s  %-*s  CONFIG\n", "STATE", list.width, "WORKSPACE");
    else
        puts("No boxes yet. `box run AGENT` in a project makes one.");
    for (size_t i = 0; i < list.rows.count; i += 3) {
        printf("%-7s", list.rows.items[i]);
        print_column(list.rows.items[i + 1], list.home, list.width);
        print_column(list.rows.items[i + 2], list.home, 0);
        puts("");
    }
    strings_done(&list.rows);
    return 0;
}

const struct verb verb_list = {
    .name = "list",
    .arguments = "",
    .summary = "Show your boxes, and which are running",
    .details = "It shows the boxes that `box init` has made, and any other while it runs.\n",
    .run = run,
};
