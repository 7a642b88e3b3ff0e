#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/choice.h"
#include "cli/verb.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "policy/schema.h"
#include "supervisor/run/schema.h"

#define SCHEMA_BYTES_MAX (64 * MIB)

#define EVENT_FIELDS                           \
    "    callerPrincipal: principalType(A),\n" \
    "    callerResource: resourceType(A),\n"   \
    "    requestId: String,\n"

static const char events[] =
    "decision event <A>::request {\n    ...inputs(A),\n" EVENT_FIELDS "}\n\n"
    "event <A>::response {\n    ...inputs(A),\n    ...outputs(A),\n" EVENT_FIELDS "}\n\n"
    "event <A>::error {\n    ...inputs(A),\n" EVENT_FIELDS "}\n";

static int write_files(const char *directory, struct slice actions, mode_t mode, struct error *err)
{
    int r = file_make_directories(directory, 0777, err);
    if (r < 0)
        return r;
    AUTO_FREE char *absolute = realpath(directory, NULL);
    AUTO_CLOSE int dir = absolute ? open(absolute, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (dir < 0)
        return error_system(err, -errno, "cannot open %s", directory);
    const char *const names[] = { "actions.cedarschema", "events.dwschema" };
    const struct slice contents[] = { actions, slice_of_string(events) };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = path_join(absolute, names[i]);
        r = file_replace(dir, names[i], contents[i], mode, true);
        if (r < 0)
            return error_system(err, r, "cannot write %s", path);
        printf("Generated %s\n", path);
    }
    return 0;
}

static const char *output_directory = "";
static int generate(struct verb_call *call, struct error *err)
{
    if (!*output_directory)
        return error_set(err, -EINVAL_USAGE, "--output-dir is required");
    int r = choice_find_box(call, err);
    if (r < 0)
        return r;

    /* Starting the servers narrows the umask, but these files are the operator's to share. */
    mode_t mask = umask(0);
    umask(mask);
    AUTO_BUFFER struct buffer actions = buffer_with_limit(SCHEMA_BYTES_MAX);
    schema_append_actions(&actions);
    r = schema_append_servers(call->box.config_file, &actions, err);
    umask(mask);
    return r < 0 ? r : write_files(output_directory, buffer_slice(&actions), 0666 & ~mask, err);
}

const struct verb verb_policy_generate_schema = {
    .name = "policy generate-schema",
    .arguments = CHOICE_ARGUMENTS " --output-dir DIR",
    .summary = "Write the Cedar schema of Box's actions and of its MCP servers' tools",
    .details = CHOICE_DETAILS
    "  --output-dir DIR  where the files go; it is created if need be\n\n"
    "Each stdio server is started in its sandbox, and each remote one is asked through the\n"
    "gateway. DIR gets actions.cedarschema and events.dwschema; if a server fails, nothing.\n",
    .grammar = TAKES_BOX,
    .options = OPTIONS({ "output-dir", .value = &output_directory }),
    .run = generate,
};
