#include "supervisor/journal/extended.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/string_list.h"
#include "lib/base/string_set.h"
#include "lib/base/text.h"
#include "lib/url/percent.h"
#include "supervisor/files/own_fd.h"

bool extended_is_changeable(const char *name)
{
    return text_starts_with(name, "user.") ||
           text_is_one_of(name, "system.posix_acl_access system.posix_acl_default");
}

static int list_names(const char *path, struct strings *names)
{
    /* Most files have none, and the kernel clears as much room as it is offered. */
    int len = or_errno(listxattr(path, NULL, 0));
    if (len <= 0)
        return len == -EOPNOTSUPP ? 0 : len;
    AUTO_FREE char *list = memory_zeroed((size_t)len + 1, 1);
    len = or_errno(listxattr(path, list, (size_t)len));
    for (const char *name = list; len > 0 && name < &list[len]; name += strlen(name) + 1)
        if (extended_is_changeable(name))
            strings_add(names, name);
    if (names->count > 0)
        qsort(names->items, names->count, sizeof(*names->items), compare_leading_strings);
    return len;
}

char *extended_describe(int fd)
{
    struct fd_path file = own_fd_path(fd);
    AUTO_STRINGS struct strings names = { 0 };
    AUTO_BUFFER struct buffer text = buffer_with_limit(EXTENDED_TEXT_BYTES_MAX);
    int r = list_names(file.text, &names);
    struct stat status;
    bool is_opened_up = names.count > 0 && fstat(fd, &status) == 0 && !(status.st_mode & S_IRUSR) &&
                        chmod(file.text, status.st_mode | S_IRUSR) == 0;
    for (size_t i = 0; r >= 0 && i < names.count; i++) {
        AUTO_FREE char *value = memory_zeroed(XATTR_SIZE_MAX, 1);
        r = or_errno(getxattr(file.text, names.items[i], value, XATTR_SIZE_MAX));
        percent_encode(&text, slice_of_string(names.items[i]), "");
        buffer_append_byte(&text, '=');
        percent_encode(&text, slice_of(value, r < 0 ? 0 : (size_t)r), "");
        buffer_append_byte(&text, '&');
    }
    if (is_opened_up)
        chmod(file.text, status.st_mode);
    return string_copy(r < 0 || text.overflowed ? EXTENDED_UNKNOWN : buffer_string(&text));
}

bool extended_are(int fd, const char *text)
{
    AUTO_FREE char *present = text_equal(text, EXTENDED_UNKNOWN) ? NULL : extended_describe(fd);
    return !present || text_equal(text, present);
}

int extended_restore(int fd, const char *text)
{
    if (extended_are(fd, text))
        return 0;
    struct fd_path file = own_fd_path(fd);
    AUTO_STRINGS struct strings names = { 0 };
    int r = list_names(file.text, &names);
    /* A user's attributes need a file that can be written. An ACL, which sorts first, resets that.
     */
    for (size_t i = 0; r >= 0 && i < names.count; i++) {
        chmod(file.text, S_IRWXU);
        r = or_errno(removexattr(file.text, names.items[i]));
    }
    struct slice rest = slice_of_string(text), whole, encoded_name, encoded_value;
    while (r >= 0 && query_take_parameter(&rest, &whole, &encoded_name, &encoded_value)) {
        AUTO_BUFFER struct buffer name = buffer_with_limit(XATTR_NAME_MAX);
        AUTO_BUFFER struct buffer value = buffer_with_limit(XATTR_SIZE_MAX);
        percent_decode(&name, encoded_name, false);
        percent_decode(&value, encoded_value, false);
        chmod(file.text, S_IRWXU);
        r = or_errno(setxattr(file.text, buffer_string(&name), value.data, value.len, 0));
    }
    return r < 0 ? r : 0;
}
