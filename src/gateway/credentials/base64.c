#include "gateway/credentials/base64.h"

#include <openssl/evp.h>

#include "lib/base/memory.h"

char *base64_encode(struct slice bytes)
{
    unsigned char *text = memory_zeroed(bytes.len / 3 + 2, 4);
    EVP_EncodeBlock(text, bytes.ptr, (int)bytes.len);
    return (char *)text;
}

bool base64_decode_basic(const char *value, struct buffer *out)
{
    static const char scheme[] = "Basic ";
    if (strncasecmp(value, scheme, strlen(scheme)) != 0)
        return false;
    struct slice text = slice_of_string(value + strlen(scheme));
    uint8_t *room = buffer_reserve(out, text.len);
    int len = room ? EVP_DecodeBlock(room, text.ptr, (int)text.len) : -1;
    /* OpenSSL counts the padding as zero bytes. */
    for (; len > 0 && text.len > 0 && text.ptr[text.len - 1] == '='; text.len--)
        len--;
    if (len < 0)
        return false;
    buffer_commit(out, (size_t)len);
    return true;
}
