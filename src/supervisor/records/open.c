/* Makes a run's targets from its configuration. */
#include <fcntl.h>
#include <sys/stat.h>

#include "config/config.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/records/assemble.h"
#include "supervisor/records/collector_sink.h"
#include "supervisor/records/file_sink.h"
#include "supervisor/records/paths.h"

enum {
    SECRET_BYTES_MAX = 32768
};

static const char *find_fault(const char *secret)
{
    if (!secret)
        return "is not set";
    if (secret[strspn(secret, " ")] == '\0')
        return "is empty";
    if (strlen(secret) > SECRET_BYTES_MAX)
        return "is longer than 32 KiB";
    for (struct slice rest = slice_of_string(secret); rest.len > 0;) {
        uint32_t character;
        if (!text_take_character(&rest, &character))
            return "is not UTF-8";
        if (text_is_unsafe(character))
            return "holds a control character";
    }
    return NULL;
}

/* Gives NULL if the target has none. */
static int read_secret(const struct secret_binding *secret, const char **ret, struct error *err)
{
    *ret = secret->source == SECRET_NONE ? NULL : getenv(secret->name);
    const char *fault = secret->source == SECRET_NONE ? NULL : find_fault(*ret);
    return fault ? error_set(err, -EINVAL, "the variable %s %s", secret->name, fault) : 0;
}

static int check_file(const char *path, struct error *err)
{
    struct stat status;
    AUTO_FREE char *nearest = string_copy(path);
    while (lstat(nearest, &status) < 0 && errno == ENOENT)
        string_replace(&nearest, path_parent(nearest));
    if (access(nearest, W_OK) < 0)
        return error_system(err, -errno, "cannot open %s", path);
    if (text_equal(nearest, path) && !S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode))
        return error_set(err, -EINVAL, "%s is not a regular file", path);
    return 0;
}

int telemetry_check(const struct config *config, struct error *err)
{
    for (size_t i = 0; i < config->target_count; i++) {
        const struct telemetry_target *target = &config->targets[i];
        const char *value;
        int r = target->kind == TARGET_FILE ? check_file(target->destination, err)
                                            : read_secret(&target->secret, &value, err);
        if (r < 0)
            return error_wrap(err, r, "telemetry setup failed: [telemetry.%s]", target->name);
    }
    return 0;
}

static int add_declared(struct telemetry *telemetry, const struct telemetry_target *target,
                        const char *box_dir, struct error *err)
{
    AUTO_FREE char *title = string_format("[telemetry.%s]", target->name);
    const char *secret;
    struct sink *sink = NULL;
    int r = target->kind == TARGET_FILE
                ? file_sink_open(target->destination, box_dir, target->bytes_max, &sink, err)
                : read_secret(&target->secret, &secret, err) ?: collector_sink_open(target, secret, &sink, err);
    if (r >= 0)
        r = telemetry_add_target(telemetry, sink, title, target->include, err);
    return r < 0 ? error_wrap(err, r, "%s", title) : 0;
}

static int add_default(struct telemetry *telemetry, const char *box_dir, uint64_t bytes_max,
                       struct error *err)
{
    AUTO_FREE char *path = path_join(box_dir, DEFAULT_TARGET_FILE);
    struct sink *sink;
    int r = file_sink_open(path, box_dir, bytes_max, &sink, err);
    if (r < 0)
        return r;
    return telemetry_add_target(telemetry, sink, path,
                                INCLUDE_DENY | INCLUDE_PERMIT | INCLUDE_TRACE, err);
}

static int note_latest_run(const struct config *config, const char *box_dir, const char *run_id,
                           struct error *err)
{
    bool is_needed = false;
    for (size_t i = 0; i < config->target_count; i++)
        is_needed |=
            config->targets[i].kind == TARGET_FILE && !(config->targets[i].include & INCLUDE_TRACE);
    AUTO_FREE char *path = path_join(box_dir, LATEST_RUN_FILE);
    if (!is_needed) {
        unlink(path);
        return 0;
    }
    AUTO_FREE char *folder = path_parent(path);
    mkdir(folder, 0700);
    int r = file_replace(AT_FDCWD, path, slice_of_string(run_id), 0600, false);
    return r < 0 ? error_system(err, r, "cannot write %s", path) : 0;
}

int telemetry_open(const struct config *config, const char *box_dir, struct telemetry **ret,
                   struct error *err)
{
    struct telemetry *telemetry = telemetry_new(config->name, config->records_every_decision);
    int r = config->target_count == 0
                ? add_default(telemetry, box_dir, config->records_bytes_max, err)
                : 0;
    for (size_t i = 0; i < config->target_count && r >= 0; i++)
        r = add_declared(telemetry, &config->targets[i], box_dir, err);
    if (r >= 0)
        r = note_latest_run(config, box_dir, telemetry_run_id(telemetry), err);
    if (r < 0) {
        telemetry_close(telemetry, NULL);
        return error_wrap(err, r, "telemetry setup failed");
    }
    telemetry_begin(telemetry);
    *ret = telemetry;
    return 0;
}
