/* Reads files with raw system calls from several threads, and prints each distinct result once.
 *
 *   raw_files read PATH          opens PATH
 *   raw_files flip A B           opens a path that another thread keeps rewriting from A to B
 *   raw_files relink LINK A B    opens LINK, which another thread keeps pointing at A and at B
 *   raw_files move A B NAME      makes A/NAME, while another thread renames A to B and back */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/string_list.h"
#include "lib/base/text.h"

enum {
    THREADS = 3,
    ROUNDS = 300
};

static char **words;
static char path[PATH_MAX];
static atomic_bool is_over;
static atomic_int changes;
static struct strings results;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void note(const char *result)
{
    pthread_mutex_lock(&lock);
    if (!strings_contain(&results, result))
        strings_add(&results, result);
    pthread_mutex_unlock(&lock);
}

static void read_once(void)
{
    char content[64] = "";
    AUTO_CLOSE int fd = or_errno(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY));
    int r = fd < 0 ? fd : or_errno(syscall(SYS_read, fd, content, sizeof(content) - 1));
    content[strcspn(content, "\n")] = '\0';
    note(r < 0 ? strerrorname_np(-r) : content);
}

static void *read_once_only(void *unused)
{
    read_once();
    return unused;
}

static void *read_while_changing(void *unused)
{
    for (int round = 0; round < ROUNDS || changes < ROUNDS; round++)
        read_once();
    return unused;
}

static void *create_while_changing(void *unused)
{
    for (int round = 0; round < ROUNDS || changes < ROUNDS; round++) {
        int fd = or_errno(syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT, 0600));
        note(fd < 0 ? strerrorname_np(-fd) : "made");
        fd_close(&fd);
        unlink(path);
    }
    return unused;
}

static void *flip(void *unused)
{
    for (; !is_over; changes++) {
        const char *next = words[changes & 1];
        for (size_t i = 0; i == 0 || next[i - 1]; i++)
            ((volatile char *)path)[i] = next[i];
        usleep(10);
    }
    return unused;
}

static void *relink(void *unused)
{
    for (; !is_over; changes++) {
        if (symlink(words[1 + (changes & 1)], "next-link") < 0 || rename("next-link", path) < 0)
            note("cannot link");
    }
    return unused;
}

static void *move(void *unused)
{
    char inside[PATH_MAX];
    snprintf(inside, sizeof(inside), "%s/%s", words[1], words[2]);
    for (; !is_over; changes++) {
        if (rename(words[0], words[1]) < 0)
            continue;
        note(access(inside, F_OK) == 0 ? "smuggled" : "moved");
        rename(words[1], words[0]);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    words = &argv[2];
    snprintf(path, sizeof(path), "%s", words[0]);
    void *(*act)(void *) = read_while_changing, *(*change)(void *) = NULL;
    if (text_equal(argv[1], "flip") && argc == 4) {
        change = flip;
    } else if (text_equal(argv[1], "relink") && argc == 5) {
        change = relink;
    } else if (text_equal(argv[1], "move") && argc == 5) {
        snprintf(path, sizeof(path), "%s/%s", words[0], words[2]);
        act = create_while_changing;
        change = move;
    } else {
        act = read_once_only;
    }

    pthread_t threads[THREADS], changer;
    if (change && pthread_create(&changer, NULL, change, NULL) != 0)
        return 1;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, act, NULL) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    is_over = true;
    if (change)
        pthread_join(changer, NULL);
    for (size_t i = 0; i < results.count; i++)
        puts(results.items[i]);
    return 0;
}
