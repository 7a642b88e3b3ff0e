#include "lib/sys/script.h"

#include <stdio.h>
#include <unistd.h>

/* Follows load_script() in the kernel's fs/binfmt_script.c. */
bool script_parse_line(struct slice head, struct script_line *ret)
{
    static const char blanks[] = " \t";
    head = slice_take_up_to(&head, SCRIPT_LINE_MAX);
    bool may_be_cut = head.len == SCRIPT_LINE_MAX;
    if (!slice_skip_prefix(&head, "#!"))
        return false;

    char line[SCRIPT_LINE_MAX] = "";
    memcpy(line, head.ptr, head.len);
    size_t end = strcspn(line, "\n");
    size_t name = strspn(line, blanks);
    size_t name_end = name + strcspn(&line[name], " \t\n");
    if (may_be_cut && end == head.len) {
        if (name_end == end)
            return false;
        end--;
    }
    while (end > name_end && strchr(blanks, line[end - 1]))
        end--;
    line[end] = '\0';
    if (name_end == name)
        return false;

    snprintf(ret->interpreter, sizeof(ret->interpreter), "%.*s", (int)(name_end - name),
             &line[name]);
    snprintf(ret->argument, sizeof(ret->argument), "%s",
             &line[name_end + strspn(&line[name_end], blanks)]);
    return true;
}

bool script_read_line(int fd, struct script_line *ret)
{
    uint8_t head[SCRIPT_LINE_MAX];
    ssize_t len = pread(fd, head, sizeof(head), 0);
    return len > 0 && script_parse_line(slice_of(head, (size_t)len), ret);
}

void script_add_words(const struct script_line *line, const char *path, const struct strings *argv,
                      struct strings *words)
{
    strings_add(words, line->interpreter);
    if (line->argument[0])
        strings_add(words, line->argument);
    strings_add(words, path);
    strings_extend(words, argv, 1);
}
