#include <fcntl.h>
#include <sys/stat.h>

#include "cli/doctor/probes.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/spawn.h"
#include "supervisor/commands/shell_programs.h"

#define OPEN_TEXT "the open file's content"
#define CLOSED_TEXT "the closed file's content"

enum {
    TRIAL_SECONDS_MAX = 60,
    OUTPUT_BYTES_MAX = 256 * KIB,
};

static const char policy[] = "permit(action == Box::Action::\"shell:exec\");\n"
                             "permit(action == Box::Action::\"fs:read\")\n"
                             "when { context.input.path == \"~/project/open\" };\n";

static void append_config(struct buffer *out, const char *root)
{
    AUTO_FREE char *state = path_join(root, "state"), *project = path_join(root, "home/project");
    AUTO_FREE char *bash = system_program_path("bash");
    buffer_append_string(out, "name = \"doctor\"\npolicy = \"policy.dw\"\nbox_dir = ");
    text_append_toml_string(out, state);
    buffer_append_string(out, "\n[agent]\nworkspace = ");
    text_append_toml_string(out, project);
    /* The inner `bash` is the alias. */
    buffer_append_string(out, "\ncommand = [");
    text_append_toml_string(out, bash);
    buffer_append_string(out, ", \"-c\", \"bash -c 'cat open closed'\"]\n");
}

static int write_files(const char *root)
{
    AUTO_CLOSE int dir = file_open(AT_FDCWD, root, O_RDONLY | O_DIRECTORY, 0, 0);
    if (dir < 0 || mkdirat(dir, "home", 0700) < 0 || mkdirat(dir, "home/project", 0700) < 0)
        return or_errno(-1);
    AUTO_BUFFER struct buffer config = buffer_with_limit(MIB);
    append_config(&config, root);
    const char *const files[][2] = { { "box.toml", buffer_string(&config) },
                                     { "policy.dw", policy },
                                     { "home/project/open", OPEN_TEXT "\n" },
                                     { "home/project/closed", CLOSED_TEXT "\n" } };
    int r = 0;
    for (size_t i = 0; i < ARRAY_LEN(files) && r >= 0; i++)
        r = file_replace(dir, files[i][0], slice_of_string(files[i][1]), 0600, false);
    return r;
}

static int run_box(const char *root, struct buffer *output)
{
    AUTO_FREE char *config = path_join(root, "box.toml");
    AUTO_FREE char *home = string_format("HOME=%s/home", root);
    AUTO_FREE char *backend = string_format("BOX_BACKEND=%s", probed_backend.name);
    struct spawn box = { .path = "/proc/self/exe",
                         .argv = (char *[]){ "box", "run", "--config", config, NULL },
                         .environment = (char *[]){ home, backend, "PATH=/usr/bin:/bin", NULL } };
    return spawn_capture(&box, SPAWN_ERRORS_CAPTURED, TRIAL_SECONDS_MAX * 1000, output);
}

/* Box's own error if there is one, or else the first line that is not part of its disclosure. */
static struct slice telling_line(const char *output)
{
    struct slice rest = slice_of_string(strstr(output, "strands-box: error: ") ?: output), line;
    while (slice_take_until(&rest, '\n', &line)) {
        struct slice start = line;
        if (slice_skip_prefix(&start, "strands-box: error: ") ||
            !(slice_skip_prefix(&start, "strands-box: ") || slice_skip_prefix(&start, " ")))
            return start;
    }
    return slice_of_string("it said nothing");
}

static int judge_output(const char *output, struct error *finding)
{
    if (strstr(output, CLOSED_TEXT))
        return error_set(finding, -EPERM, "a file that the policy refuses was read");
    if (!strstr(output, OPEN_TEXT)) {
        struct slice line = telling_line(output);
        return error_set(finding, -EIO, "%.*s", SLICE_FORMAT(line));
    }
    if (!strstr(output, "policy denied this operation on '~/project/closed'"))
        return error_set(finding, -EIO, "a refused command was not told why");
    error_describe(finding, "its shell read a permitted file, and was refused another");
    return 0;
}

int probe_trial_box(struct error *finding)
{
    AUTO_FREE char *root = NULL;
    int r = probe_make_directory(&root, finding);
    if (r < 0)
        return r;
    AUTO_BUFFER struct buffer output = buffer_with_limit(OUTPUT_BYTES_MAX);
    r = write_files(root);
    if (r >= 0)
        r = run_box(root, &output);
    file_remove_tree(root);
    if (r < 0)
        return error_system(finding, r, "cannot run a box in %s", root);
    return judge_output(buffer_string(&output), finding);
}
