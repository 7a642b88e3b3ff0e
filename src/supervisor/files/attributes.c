/* Extended attributes. */
#include <linux/limits.h>
#include <sys/xattr.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/journal/extended.h"

struct attribute_name {
    char text[XATTR_NAME_MAX + 1];
};

static int read_name(const struct caller *caller, uint64_t address, struct attribute_name *name)
{
    int len = caller_read_string(caller, address, name->text, sizeof(name->text));
    return len == 0 || len == -ENAMETOOLONG ? -ERANGE : len < 0 ? len : 0;
}

/* To hear that the rest are unsupported makes `cp -a` and its kin carry on. */
static int read_writable_name(const struct caller *caller, uint64_t address,
                              struct attribute_name *name)
{
    int r = read_name(caller, address, name);
    return r < 0 || extended_is_changeable(name->text) ? r : -EOPNOTSUPP;
}

struct fetch {
    const char *name; /* NULL for the list of names */
    uint64_t result;
    size_t size;
};

static int copy_out(struct operation *operation)
{
    const struct fetch *fetch = operation->arguments;
    size_t size = fetch->size < XATTR_SIZE_MAX ? fetch->size : XATTR_SIZE_MAX;
    AUTO_FREE char *bytes = memory_zeroed(size + 1, 1);
    struct fd_path file = own_fd_path(operation->target->fd);
    int len = or_errno(fetch->name ? getxattr(file.text, fetch->name, bytes, size)
                                   : listxattr(file.text, bytes, size));
    if (len <= 0 || size == 0)
        return len;
    int r = caller_write(operation->caller, fetch->result, bytes, (size_t)len);
    return r < 0 ? r : len;
}

static int fetch(struct caller *caller, struct path_argument path, const char *name,
                 uint64_t result, size_t size)
{
    return inspect_file(caller, path, FS_READ_METADATA, copy_out,
                        &(struct fetch){ name, result, size });
}

int call_get_attribute(struct caller *caller, struct path_argument path, uint64_t name,
                       uint64_t value, size_t size)
{
    struct attribute_name attribute;
    int r = read_name(caller, name, &attribute);
    return r < 0 ? r : fetch(caller, path, attribute.text, value, size);
}

int call_list_attributes(struct caller *caller, struct path_argument path, uint64_t list,
                         size_t size)
{
    return fetch(caller, path, NULL, list, size);
}

struct extended_attribute {
    struct attribute_name name;
    const char *value;
    size_t size;
    int flags;
};

static int set_attribute(struct operation *operation)
{
    const struct extended_attribute *attribute = operation->arguments;
    return or_errno(setxattr(own_fd_path(operation->target->fd).text, attribute->name.text,
                             attribute->value, attribute->size, attribute->flags));
}

int call_set_attribute(struct caller *caller, struct path_argument path, uint64_t name,
                       uint64_t value, size_t size, int flags)
{
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;
    AUTO_FREE char *bytes = memory_zeroed(size + 1, 1);
    struct extended_attribute attribute = { .value = bytes, .size = size, .flags = flags };
    int r = read_writable_name(caller, name, &attribute.name);
    if (r == 0)
        r = caller_read(caller, value, bytes, size);
    return r < 0 ? r : change_file(caller, path, FS_SET_PERMISSIONS, set_attribute, &attribute);
}

static int remove_attribute(struct operation *operation)
{
    return or_errno(removexattr(own_fd_path(operation->target->fd).text, operation->arguments));
}

int call_remove_attribute(struct caller *caller, struct path_argument path, uint64_t name)
{
    struct attribute_name attribute;
    int r = read_writable_name(caller, name, &attribute);
    return r < 0 ? r
                 : change_file(caller, path, FS_SET_PERMISSIONS, remove_attribute, attribute.text);
}
