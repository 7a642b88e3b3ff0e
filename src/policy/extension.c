#include "policy/extension.h"

#include <arpa/inet.h>
#include <time.h>

enum {
    DECIMAL_PLACES = 4,
    DECIMAL_SCALE = 10000
};

/* Takes a run of digits and returns its length. A number past 64 bits stays past 64 bits. */
static size_t take_digits(struct slice *in, __int128 *ret)
{
    size_t len = 0;
    for (*ret = 0; len < in->len && in->ptr[len] >= '0' && in->ptr[len] <= '9'; len++)
        if (*ret <= UINT64_MAX)
            *ret = *ret * 10 + (in->ptr[len] - '0');
    return slice_take_up_to(in, len).len;
}

static struct value number_if_fits(enum value_kind kind, __int128 magnitude, bool is_negative)
{
    __int128 number = is_negative ? -magnitude : magnitude;
    if (number < INT64_MIN || number > INT64_MAX)
        return NO_VALUE;
    return value_of_number(kind, (int64_t)number);
}

static struct value parse_decimal(struct slice in, bool needs_point)
{
    bool is_negative = slice_skip_prefix(&in, "-");
    __int128 whole, fraction;
    if (!take_digits(&in, &whole))
        return NO_VALUE;
    bool has_point = slice_skip_prefix(&in, ".");
    size_t places = take_digits(&in, &fraction);
    if ((places == 0 && (has_point || needs_point)) || places > DECIMAL_PLACES || in.len > 0)
        return NO_VALUE;
    for (; places < DECIMAL_PLACES; places++)
        fraction *= 10;
    return number_if_fits(VALUE_DECIMAL, whole * DECIMAL_SCALE + fraction, is_negative);
}

static struct value parse_duration(struct slice in)
{
    static const struct {
        const char *name;
        int ms;
    } units[] = {
        { "d", DAY_MS }, { "h", HOUR_MS }, { "m", MINUTE_MS }, { "s", SECOND_MS }, { "ms", 1 }
    };
    bool is_negative = slice_skip_prefix(&in, "-");
    if (in.len == 0)
        return NO_VALUE;
    __int128 total = 0, amount;
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        struct slice rest = in;
        if (take_digits(&rest, &amount) && slice_skip_prefix(&rest, units[i].name) &&
            !slice_is(rest, "s")) {
            total += amount * units[i].ms;
            in = rest;
        }
    }
    return in.len > 0 ? NO_VALUE : number_if_fits(VALUE_DURATION, total, is_negative);
}

/* Takes `prefix` and exactly `width` digits that spell at most `max`. */
static bool take_part(struct slice *in, const char *prefix, size_t width, int max, int *ret)
{
    struct slice digits;
    __int128 number;
    if (!slice_skip_prefix(in, prefix) || !slice_take(in, width, &digits) ||
        take_digits(&digits, &number) != width || number > max)
        return false;
    *ret = (int)number;
    return true;
}

static bool take_date(struct slice *in, int64_t *ret_ms)
{
    int year, month, day;
    if (!take_part(in, "", 4, 9999, &year) || !take_part(in, "-", 2, 12, &month) ||
        !take_part(in, "-", 2, 31, &day))
        return false;
    struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
    *ret_ms = (int64_t)timegm(&date) * SECOND_MS;
    /* timegm() moves a day that does not exist into another month. */
    return date.tm_mon == month - 1 && date.tm_mday == day;
}

/* Takes what follows a decimal point. */
static bool take_milliseconds(struct slice *in, int *ret)
{
    struct slice digits = *in;
    __int128 ignored;
    digits.len = take_digits(in, &ignored);
    *ret = 0;
    for (size_t i = 0; i < 3; i++)
        *ret = *ret * 10 + (i < digits.len ? digits.ptr[i] - '0' : 0);
    return digits.len > 0;
}

static bool take_zone(struct slice *in, bool is_rfc3339, int *ret_ms)
{
    int hours = 0, minutes = 0;
    bool is_behind = in->len > 0 && in->ptr[0] == '-';
    if (!slice_skip_prefix(in, "Z") && !(is_rfc3339 && slice_skip_prefix(in, "z")) &&
        !(take_part(in, is_behind ? "-" : "+", 2, 23, &hours) &&
          take_part(in, is_rfc3339 ? ":" : "", 2, 59, &minutes)))
        return false;
    *ret_ms = (hours * HOUR_MS + minutes * MINUTE_MS) * (is_behind ? -1 : 1);
    return true;
}

static struct value parse_datetime(struct slice in, bool is_rfc3339)
{
    int64_t date_ms;
    if (!take_date(&in, &date_ms))
        return NO_VALUE;
    if (in.len == 0)
        return value_of_number(VALUE_DATETIME, date_ms);

    int hour, minute, second, ms = 0, zone_ms;
    if (!take_part(&in, is_rfc3339 && in.ptr[0] == 't' ? "t" : "T", 2, 23, &hour) ||
        !take_part(&in, ":", 2, 59, &minute) || !take_part(&in, ":", 2, 59, &second) ||
        (slice_skip_prefix(&in, ".") &&
         !(is_rfc3339 ? take_milliseconds(&in, &ms) : take_part(&in, "", 3, 999, &ms))) ||
        !take_zone(&in, is_rfc3339, &zone_ms) || in.len > 0)
        return NO_VALUE;
    ms += hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS - zone_ms;
    return value_of_number(VALUE_DATETIME, date_ms + ms);
}

static struct value parse_ip(struct slice in, struct arena *arena)
{
    struct slice address = in;
    bool has_prefix = slice_take_until(&in, '/', &address);
    char text[INET6_ADDRSTRLEN] = "";
    if (address.len == 0 || address.len >= sizeof(text) || memchr(address.ptr, '\0', address.len))
        return NO_VALUE;
    memcpy(text, address.ptr, address.len);

    /* Cedar has no dotted form of an IPv6 address. */
    bool is_v4 = strchr(text, '.');
    int bits = is_v4 ? 32 : 128;
    __int128 prefix = bits;
    if (has_prefix && ((in.len > 1 && in.ptr[0] == '0') || !take_digits(&in, &prefix) ||
                       in.len > 0 || prefix > bits))
        return NO_VALUE;
    uint8_t bytes[IPV6_VALUE_BYTES] = { (uint8_t)prefix };
    if (inet_pton(is_v4 ? AF_INET : AF_INET6, text, &bytes[1]) != 1)
        return NO_VALUE;
    size_t len = is_v4 ? IPV4_VALUE_BYTES : IPV6_VALUE_BYTES;
    return value_of_bytes(VALUE_IP, arena_copy(arena, slice_of(bytes, len)));
}

struct value extension_parse(enum value_kind kind, struct slice text, struct arena *arena)
{
    switch (kind) {
    case VALUE_DECIMAL:
        return parse_decimal(text, true);
    case VALUE_DATETIME:
        return parse_datetime(text, false);
    case VALUE_DURATION:
        return parse_duration(text);
    case VALUE_IP:
        return parse_ip(text, arena);
    default:
        return NO_VALUE;
    }
}

/* Adds an amount of `unit` to `total`, if that comes next. */
static void take_amount(struct slice *in, const char *unit, int unit_ms, __int128 *total)
{
    struct slice rest = *in;
    __int128 amount;
    int ms = 0;
    if (take_digits(&rest, &amount) &&
        (unit_ms != SECOND_MS || !slice_skip_prefix(&rest, ".") || take_milliseconds(&rest, &ms)) &&
        slice_skip_prefix(&rest, unit)) {
        *total += amount * unit_ms + ms;
        *in = rest;
    }
}

static struct value parse_iso_duration(struct slice in)
{
    if (!slice_skip_prefix(&in, "P") || in.len == 0 || in.ptr[in.len - 1] == 'T')
        return NO_VALUE;
    __int128 total = 0;
    take_amount(&in, "W", 7 * DAY_MS, &total);
    take_amount(&in, "D", DAY_MS, &total);
    if (slice_skip_prefix(&in, "T")) {
        take_amount(&in, "H", HOUR_MS, &total);
        take_amount(&in, "M", MINUTE_MS, &total);
        take_amount(&in, "S", SECOND_MS, &total);
    }
    return in.len > 0 ? NO_VALUE : number_if_fits(VALUE_DURATION, total, false);
}

struct value extension_parse_argument(enum value_kind kind, struct slice text, struct arena *arena)
{
    struct value value = extension_parse(kind, text, arena);
    return value.kind               ? value
           : kind == VALUE_DATETIME ? parse_datetime(text, true)
           : kind == VALUE_DURATION ? parse_iso_duration(text)
           : kind == VALUE_DECIMAL  ? parse_decimal(text, false)
                                    : NO_VALUE;
}
