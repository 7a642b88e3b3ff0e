#include "cli/project.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/init/host.h"
#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    PROJECT_NAME_BYTES_MIN = 8,
};

bool can_be_project(const struct project *project, const char *directory)
{
    return !path_is_within(project->home, directory) &&
           !protected_system_reason(directory, LIST_WRITE);
}

/* As git does, this passes over a repository that someone else has put above the user's files. */
static bool is_repository(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, ".git");
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

int project_locate(struct project *project, struct error *err)
{
    const char *home = operator_variable("HOME");
    if (!home || home[0] != '/')
        return error_set(err, -EINVAL, "HOME is not set to an absolute path");
    project->home = path_resolve_existing(home);
    project->configuration = xdg_path("XDG_CONFIG_HOME", project->home, ".config", "box");
    project->directory = realpath(".", NULL);
    if (!project->directory)
        return error_system(err, -errno, "cannot find the working directory");

    AUTO_FREE char *top = string_copy(project->directory);
    while (can_be_project(project, top) && !is_repository(top))
        string_replace(&top, path_parent(top));
    project->top = string_copy(can_be_project(project, top) ? top : project->directory);
    return 0;
}

void project_done(struct project *project)
{
    free(project->home);
    free(project->configuration);
    free(project->directory);
    free(project->top);
}

char *box_choice_label(const struct box_choice *choice)
{
    return choice->name ? string_format("%s.%s", choice->agent, choice->name)
                        : string_copy(choice->agent);
}

/* Where two projects have one name, the second's folder has a mark made from its path. */
static char *name_folder(const char *top, const char *label, bool is_marked)
{
    int room = BOX_NAME_BYTES_MAX - 1 - (int)strlen(label);
    uint32_t hash = 2166136261; /* FNV-1a */
    for (const char *c = top; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 16777619;
    AUTO_FREE char *mark = is_marked ? string_format("_%08x", hash) : string_copy("");
    char *name =
        string_format("%.*s%s-%s", room > PROJECT_NAME_BYTES_MIN ? room : PROJECT_NAME_BYTES_MIN,
                      path_last_name(top), mark, label);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._-", *c))
            *c = '_';
    return name;
}

char *project_box_name(const struct project *project, const char *label)
{
    AUTO_FREE char *name = name_folder(project->top, label, false);
    return string_copy_n(name, BOX_NAME_BYTES_MAX);
}

/* Whether the file still has the line that `box init` wrote for another project of this name. */
static bool names_namesake(const char *config_file, const char *top)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(CONFIG_BYTES_MAX);
    if (file_read(AT_FDCWD, config_file, &text) < 0)
        return false;
    for (struct slice rest = buffer_slice(&text); rest.len > 0;) {
        struct slice line = slice_take_field(&rest, '\n');
        if (!slice_skip_prefix(&line, "workspace = \""))
            continue;
        AUTO_FREE char *spelled = slice_copy(slice_take_field(&line, '"'));
        AUTO_FREE char *workspace = spelled[0] == '/' ? realpath(spelled, NULL) : NULL;
        return workspace && !path_overlaps(workspace, top);
    }
    return false;
}

/* A file that does not load counts as the project's, so that its mistake is reported, unless it is
 * plainly another's. */
static bool is_box_of(const char *config_file, const char *top, struct timespec *ret_last_run)
{
    AUTO_CONFIG struct config *config = NULL;
    struct error ignored;
    *ret_last_run = (struct timespec){ 0 };
    if (config_load_for_authoring(config_file, &config, &ignored) < 0)
        return access(config_file, F_OK) == 0 && !names_namesake(config_file, top);
    /* Each run adds a file there and removes it. */
    AUTO_FREE char *private = path_join(config->box_dir, "private");
    struct stat status;
    if (stat(private, &status) == 0)
        *ret_last_run = status.st_mtim;
    if (!config->agent || !config->agent->workspace)
        return false;
    AUTO_FREE char *workspace = path_resolve_existing(config->agent->workspace);
    return text_equal(workspace, top);
}

char *project_box_folder(const struct project *project, const char *label)
{
    AUTO_FREE char *plain_name = name_folder(project->top, label, false);
    AUTO_FREE char *marked_name = name_folder(project->top, label, true);
    AUTO_FREE char *plain = path_join(project->configuration, plain_name);
    AUTO_FREE char *marked = path_join(project->configuration, marked_name);
    AUTO_FREE char *config_file = path_join(plain, CONFIG_NAME);
    bool is_taken = path_exists_in(plain, CONFIG_NAME) &&
                    !is_box_of(config_file, project->top, &(struct timespec){ 0 });
    return path_resolve_existing(is_taken || path_exists_in(marked, CONFIG_NAME) ? marked : plain);
}

/* The label for which `top` would get a folder of this name, or NULL. */
static const char *label_in(const char *folder, const char *top)
{
    for (const char *dash = strchr(folder, '-'); dash; dash = strchr(&dash[1], '-')) {
        AUTO_FREE char *plain = name_folder(top, &dash[1], false);
        AUTO_FREE char *marked = name_folder(top, &dash[1], true);
        if (text_equal(folder, plain) || text_equal(folder, marked))
            return &dash[1];
    }
    return NULL;
}

static bool fits(const struct box_choice *choice, const char *label)
{
    const char *dot = strchr(label, '.');
    if (!choice->agent)
        return !choice->name || (dot && text_equal(&dot[1], choice->name));
    AUTO_FREE char *wanted = box_choice_label(choice);
    return text_equal(label, wanted);
}

static void describe_box(struct found_box *box, const char *top, const char *label)
{
    const char *dot = strchr(label, '.');
    box->top = string_copy(top);
    box->agent = string_copy_n(label, strcspn(label, "."));
    box->name = dot ? string_copy(&dot[1]) : NULL;
    box->words = dot ? string_format("%s --name %s", box->agent, box->name) : string_copy(label);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static void find_box_of(const struct project *project, const char *top,
                        const struct box_choice *choice, struct found_box *best)
{
    struct dirent **entries = NULL;
    int count = scandir(project->configuration, &entries, NULL, alphasort);
    struct timespec latest = { 0 }, last_run;
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        const char *label = label_in(entry->d_name, top);
        AUTO_FREE char *file =
            string_format("%s/%s/" CONFIG_NAME, project->configuration, entry->d_name);
        if (!label || !fits(choice, label) || !is_box_of(file, top, &last_run))
            continue;
        best->has_rivals = best->config_file != NULL;
        if (best->has_rivals && !is_later(last_run, latest))
            continue;
        found_box_done(best);
        best->config_file = take_ptr(&file);
        describe_box(best, top, label);
        latest = last_run;
    }
    free(entries);
}

/* A box's files are never taken from where its agent can write. */
static bool can_have_box(const struct project *project, const char *top)
{
    return can_be_project(project, top) && !path_is_within(project->configuration, top);
}

bool project_find_box(const struct project *project, const struct box_choice *choice,
                      struct found_box *box)
{
    AUTO_FREE char *top = string_copy(project->directory);
    for (; can_have_box(project, top); string_replace(&top, path_parent(top))) {
        find_box_of(project, top, choice, box);
        if (box->config_file || is_repository(top))
            break;
    }
    return box->config_file != NULL;
}

bool project_find_outer_box(const struct project *project, const struct box_choice *choice,
                            struct found_box *box)
{
    AUTO_FREE char *top = path_parent(project->top);
    for (; !box->config_file && can_have_box(project, top); string_replace(&top, path_parent(top)))
        find_box_of(project, top, choice, box);
    return box->config_file != NULL;
}

void found_box_done(struct found_box *box)
{
    char **texts[] = { &box->config_file, &box->words, &box->top, &box->agent, &box->name };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(take_ptr(texts[i]));
}

char *found_box_as_options(const struct found_box *box)
{
    return string_format("%s%s", box->agent ? "--agent " : "", box->words);
}
