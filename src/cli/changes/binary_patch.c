/* git's "literal" binary patch: deflated, and in base 85. */
#include <sha1.h>
#include <stdio.h>
#include <zlib.h>

#include "cli/changes/patch.h"
#include "lib/base/memory.h"

enum {
    LINE_BYTES = 52,
    BASE = 85,
};

static void print_blob_id(struct slice content)
{
    char id[SHA1_DIGEST_STRING_LENGTH] = "0000000000000000000000000000000000000000";
    if (content.ptr) {
        AUTO_FREE char *head = string_format("blob %zu", content.len);
        SHA1_CTX hash;
        SHA1Init(&hash);
        SHA1Update(&hash, (const uint8_t *)head, strlen(head) + 1);
        SHA1Update(&hash, content.ptr, content.len);
        SHA1End(&hash, id);
    }
    fputs(id, stdout);
}

static void print_line(struct slice bytes)
{
    static const char digits[BASE + 1] =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    putchar(digits[9 + bytes.len]); /* A to Z, then a to z */
    for (size_t i = 0; i < bytes.len; i += 4) {
        uint32_t group = 0;
        for (size_t j = i; j < i + 4; j++)
            group = group << 8 | (j < bytes.len ? bytes.ptr[j] : 0);
        char text[6] = "";
        for (size_t j = 5; j-- > 0; group /= BASE)
            text[j] = digits[group % BASE];
        fputs(text, stdout);
    }
    putchar('\n');
}

static void print_literal(struct slice content)
{
    uLongf len = compressBound(content.len);
    AUTO_FREE uint8_t *deflated = memory_zeroed(len, 1);
    if (compress(deflated, &len, content.ptr, content.len) != Z_OK)
        abort(); /* out of memory */
    printf("literal %zu\n", content.len);
    for (struct slice rest = slice_of(deflated, len); rest.len > 0;)
        print_line(slice_take_up_to(&rest, LINE_BYTES));
    putchar('\n');
}

void binary_patch_print(struct slice old, struct slice new)
{
    fputs("index ", stdout);
    print_blob_id(old);
    fputs("..", stdout);
    print_blob_id(new);
    puts("\nGIT binary patch");
    print_literal(new);
    print_literal(old);
}
