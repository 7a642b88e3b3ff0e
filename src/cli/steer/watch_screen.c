/* Shows one question at a time, and holds everything else back until it is settled.
 *
 * Box's own words start at the left edge. The workload's text is escaped, and wrapped here so that
 * it never does. A key counts only while the keys are on the screen, and then for the question
 * above them. */
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/log/listing.h"
#include "cli/steer/watch.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/decide.h"

enum {
    LABEL_COLUMNS = 12,
    COLUMNS_MIN = 40,
    USUAL_COLUMNS = 80,
    FIELD_LINES_MAX = 4,
    HELD_LINES_MAX = 100,
    /* How long keys are ignored: after any new question, and after one that took another's place.
     */
    GLANCE_MS = 300,
    SECOND_LOOK_MS = 3000,
};

static struct screen {
    bool takes_keys; /* or else lines, or nothing */
    bool has_colour;
    struct termios saved;
    int64_t shown; /* the id of the question on the screen, or 0 */
    bool is_wide, has_keys, is_answered;
    int64_t keys_at_ms;
    struct strings held;
    size_t unheld_count;
    char *last_line;
    char *agent_home; /* as a request spells it; or NULL */
} screen;

static size_t columns(void)
{
    struct winsize size = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_col == 0 ? USUAL_COLUMNS : size.ws_col < COLUMNS_MIN ? COLUMNS_MIN : size.ws_col;
}

static const char *colour(const char *code)
{
    return screen.has_colour ? code : "";
}

/* Takes what fits in `width`. No character is wider than two columns. */
static struct slice take_row(struct slice *text, size_t width)
{
    struct slice rest = *text;
    for (size_t used = 0; rest.len > 0;) {
        struct slice next = rest;
        uint32_t character;
        text_take_character(&next, &character);
        if ((used += character < 0x300 ? 1 : 2) > width)
            break;
        rest = next;
    }
    return slice_take_up_to(text, text->len - rest.len);
}

/* Returns the number of rows printed. */
static size_t print_field(const char *label, struct slice text, size_t rows_max)
{
    AUTO_FREE char *escaped = text_escaped(text);
    struct slice rest = slice_of_string(escaped);
    size_t rows = 0;
    for (; rest.len > 0 && rows < rows_max; rows++) {
        struct slice row = take_row(&rest, columns() - LABEL_COLUMNS - 1);
        printf("  %-*s| %.*s\n", LABEL_COLUMNS - 4, rows ? "" : label, SLICE_FORMAT(row));
    }
    if (rest.len > 0)
        printf("  %sand %zu more bytes, which v shows%s\n", colour("\33[1m"), rest.len,
               colour("\33[m"));
    return rows;
}

static const char *verb_of(const struct request *request)
{
    static const char *const verbs[] = {
        [ACTION_FS_READ] = "read",
        [ACTION_FS_WRITE] = "write",
        [ACTION_FS_DELETE] = "delete",
        [ACTION_FS_MOVE] = "move",
        [ACTION_FS_OTHER] = "change",
        [ACTION_NET_CONNECT] = "connect",
        [ACTION_HTTP_REQUEST] = "request",
        [ACTION_TCP_CONNECT] = "tcp",
        [ACTION_WEBSOCKET_CONNECT] = "socket",
        [ACTION_SHELL_EXEC] = "run",
        [ACTION_SHELL_SPAWN] = "run",
        [ACTION_MCP_CALL] = "call",
    };
    return verbs[request->action];
}

static char *object_of(const struct request *request)
{
    AUTO_FREE char *subject = request_subject(request);
    return action_has_url(request->action) ? string_format("%s %s", request->http.method, subject)
           : action_runs_program(request->action) ? string_copy(request->shell.command)
                                                  : take_ptr(&subject);
}

static void print_question(const struct watch *watch, const struct seen_question *question,
                           bool is_whole)
{
    const struct request *request = &question->request;
    size_t rows_max = is_whole ? SIZE_MAX : FIELD_LINES_MAX, others = 0;
    while (watch_question_at(watch, others + 1))
        others++;
    printf("\n%sQuestion %lld: allow this?%s", colour("\33[1;33m"), (long long)question->id,
           colour("\33[m"));
    if (others > 0 && screen.takes_keys)
        printf(" (%zu more waiting)", others);
    puts("");
    AUTO_FREE char *object = object_of(request);
    print_field(verb_of(request), slice_of_string(object), rows_max);
    if (request->action == ACTION_NET_CONNECT || request->action == ACTION_TCP_CONNECT)
        print_field("address", slice_of_string(request->net.ip ?: ""), rows_max);
    if (request->action == ACTION_SHELL_SPAWN)
        print_field("program", slice_of_string(question->resource), rows_max);
    if (action_runs_program(request->action))
        print_field("in", slice_of_string(request->shell.cwd), rows_max);
    print_field("with", slice_of_string(question->arguments ?: ""), rows_max);
    print_field("command",
                slice_of_string(question->gist && !is_whole ? question->gist : question->command),
                rows_max);
    AUTO_FREE char *rule = string_format("%s%s%s", question->rule,
                                         *question->description ? ": " : "", question->description);
    print_field("asked by", slice_of_string(rule), rows_max);

    struct slice permit = slice_of_string(question->permits[screen.is_wide] ?: "");
    for (size_t rows = 0; permit.len > 0;)
        rows += print_field(rows ? "" : "always", slice_take_field(&permit, '\n'), rows_max);
    print_field(screen.is_wide ? "for" : "wider", slice_of_string(question->wider_choice ?: ""),
                rows_max);
}

static void print_key(const char *lead, char key, const char *meaning, const char *tail)
{
    printf("%s%s%c%s %s%s", lead, colour("\33[1m"), key, colour("\33[m"), meaning, tail);
}

static void print_keys(const struct seen_question *question)
{
    const char *wider = screen.is_wide ? ", wider" : "";
    print_key("", 'o', "once", "");
    print_key("  ", 'r', "this run", wider);
    if (question->permits[screen.is_wide])
        print_key("  ", 'a', "always", wider);
    if (question->wider_choice)
        print_key("  ", 'w', screen.is_wide ? "narrower" : "wider", "");
    print_key("  ", 'd', "deny", " > ");
    screen.has_keys = true;
}

/* Takes `line`. */
static void print_or_hold(char *line)
{
    if (!screen.shown)
        puts(line);
    else if (screen.held.count < HELD_LINES_MAX)
        strings_add(&screen.held, line);
    else
        screen.unheld_count++;
    free(line);
}

static void release_held_lines(void)
{
    for (size_t i = 0; i < screen.held.count; i++)
        puts(screen.held.items[i]);
    if (screen.unheld_count > 0)
        printf("%zu more came meanwhile; `box log` has them\n", screen.unheld_count);
    strings_done(&screen.held);
    screen.unheld_count = 0;
}

/* For each command, an agent runs dozens of these and writes notes in the home that it was given.
 */
static bool is_trivial(const struct request *request)
{
    if (request->action <= ACTION_FS_OTHER)
        return screen.agent_home && path_is_within(request->fs.path, screen.agent_home);
    return request->action == ACTION_SHELL_EXEC &&
           text_is_one_of(request->shell.program, "[ cd echo false printf pwd test true type");
}

static void show_decision(const struct seen_decision *decision)
{
    if (!*decision->rule && !decision->approval && is_trivial(&decision->request))
        return;
    char now[sizeof("00:00:00")];
    struct tm parts;
    strftime(now, sizeof(now), "%T", localtime_r(&(time_t){ time(NULL) }, &parts));
    const char *verdict = !*decision->rule       ? (decision->approval ? "approved" : "ok")
                          : decision->went_ahead ? "logged"
                                                 : "DENIED";
    AUTO_FREE char *object = object_of(&decision->request);
    AUTO_BUFFER struct buffer text = buffer_with_limit(OPERATOR_MESSAGE_MAX);
    buffer_printf(&text, "%-7s ", verb_of(&decision->request));
    if (*decision->rule && decision->rule[0] != '<') {
        buffer_append_byte(&text, '[');
        text_append_escaped(&text, slice_of_string(decision->rule));
        buffer_append_string(&text, "] ");
    }
    text_append_escaped(&text, slice_of_string(object));
    if (text_equal(buffer_string(&text), screen.last_line ?: "") && !*decision->rule)
        return;
    string_replace(&screen.last_line, string_copy(buffer_string(&text)));
    size_t width = isatty(STDOUT_FILENO) ? columns() - sizeof("00:00:00 approved ...") : SIZE_MAX;
    struct slice rest = buffer_slice(&text), head = take_row(&rest, width),
                 tail = slice_of_string("");
    bool is_cut = rest.len > 0;
    /* The end of a path says more than its middle. */
    if (is_cut && decision->request.action <= ACTION_FS_OTHER) {
        rest = buffer_slice(&text);
        head = take_row(&rest, width * 2 / 5);
        for (struct slice left = rest; tail = take_row(&left, width * 3 / 5), left.len > 0;
             left = rest)
            text_take_character(&rest, &(uint32_t){ 0 });
    }
    print_or_hold(string_format("%s %s%-8s%s %.*s%s%.*s", now,
                                colour(*decision->rule ? "\33[31m" : ""), verdict, colour("\33[m"),
                                SLICE_FORMAT(head), is_cut ? "..." : "", SLICE_FORMAT(tail)));
}

static void show_notice(const char *text)
{
    AUTO_FREE char *escaped = text_escaped(slice_of_string(text));
    for (struct slice rest = slice_of_string(escaped); rest.len > 0;) {
        struct slice row = take_row(&rest, columns() - sizeof("-- "));
        print_or_hold(string_format("-- %.*s", SLICE_FORMAT(row)));
    }
}

static void begin(const struct config *config, bool answers)
{
    const char *home = config->agent ? strings_lookup(&config->agent->env, "HOME") : NULL;
    const char *workspace = config->agent ? config->agent->workspace : NULL;
    if (home && workspace && !path_is_within(workspace, home) &&
        !path_is_within(config->home, home))
        screen.agent_home = path_abbreviate(home, config->home);
    screen.has_colour = output_takes_colour();
    screen.takes_keys =
        answers && isatty(STDOUT_FILENO) && tcgetattr(STDIN_FILENO, &screen.saved) == 0;
    if (screen.takes_keys) {
        struct termios keys = screen.saved;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        keys.c_cc[VMIN] = 1;
        keys.c_cc[VTIME] = 0;
        /* A watcher that is suspended would keep every question waiting. */
        keys.c_cc[VSUSP] = _POSIX_VDISABLE;
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys);
    }
    printf("Watching the box %s.%s Ctrl-C stops watching.\n", config->name,
           answers ? " Questions appear here." : "");
}

static void end(void)
{
    if (screen.has_keys)
        puts("");
    release_held_lines();
    if (screen.takes_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen.saved);
}

static void note_question(struct watch *watch, const struct seen_question *question)
{
    if (screen.takes_keys)
        return;
    print_question(watch, question, true);
    printf("Answer with a line of: %lld once|run|always|deny [wider]\n", (long long)question->id);
}

static void show_settlement(int64_t id, enum approval approval)
{
    static const char *const texts[] = {
        [APPROVAL_DENIED] = "was denied",
        [APPROVAL_TIMED_OUT] = "went unanswered, and was denied",
        [APPROVAL_UNWATCHED] = "went unanswered, and was denied",
        [APPROVAL_WITHDRAWN] = "is gone, since what asked it has ended",
        [APPROVAL_ONCE] = "is allowed once",
        [APPROVAL_FOR_RUN] = "is allowed for this run",
        [APPROVAL_ALWAYS] = "is always allowed",
    };
    if (screen.takes_keys && id != screen.shown)
        return;
    printf("%sQuestion %lld %s.\n\n", screen.has_keys ? "\n" : "", (long long)id, texts[approval]);
    /* A finger may be on its way to a key that was meant for this one. */
    screen.keys_at_ms = screen.is_answered ? 0 : clock_monotonic_ms() + SECOND_LOOK_MS;
    screen.shown = 0;
    screen.is_wide = screen.has_keys = screen.is_answered = false;
    release_held_lines();
}

static void ignore_keys_for_a_glance(void)
{
    int64_t soonest_ms = clock_monotonic_ms() + GLANCE_MS;
    screen.keys_at_ms = screen.keys_at_ms > soonest_ms ? screen.keys_at_ms : soonest_ms;
}

static int idle_ms(struct watch *watch)
{
    const struct seen_question *oldest = watch_question_at(watch, 0);
    if (screen.takes_keys && !screen.shown && oldest) {
        print_question(watch, oldest, false);
        screen.shown = oldest->id;
        ignore_keys_for_a_glance();
    }
    bool awaits_keys = screen.shown && !screen.has_keys && !screen.is_answered;
    int64_t left_ms = screen.keys_at_ms - clock_monotonic_ms();
    if (awaits_keys && left_ms <= 0) {
        tcflush(STDIN_FILENO, TCIFLUSH);
        print_keys(watch_find_question(watch, screen.shown));
    }
    fflush(stdout);
    return awaits_keys && left_ms > 0 ? (int)left_ms : -1;
}

static void take_input(struct watch *watch, struct slice bytes)
{
    if (!screen.takes_keys) {
        watch_take_lines(watch, bytes);
        return;
    }
    /* A key that is held down puts the next question's keys off. */
    ignore_keys_for_a_glance();
    const struct seen_question *question = watch_find_question(watch, screen.shown);
    /* Several bytes at once are a paste, or a function key. */
    if (!screen.has_keys || bytes.len != 1)
        return;
    uint8_t key = bytes.ptr[0];
    enum approval approval = key == 'o'                                        ? APPROVAL_ONCE
                             : key == 'r'                                      ? APPROVAL_FOR_RUN
                             : key == 'd'                                      ? APPROVAL_DENIED
                             : key == 'a' && question->permits[screen.is_wide] ? APPROVAL_ALWAYS
                                                                               : APPROVAL_UNASKED;
    if (!approval && key != 'v' && !(key == 'w' && question->wider_choice))
        return;
    printf("%c\n", key);
    screen.has_keys = false;
    screen.is_answered = approval != APPROVAL_UNASKED;
    screen.is_wide ^= key == 'w';
    if (approval)
        watch_answer(watch, question, approval, screen.is_wide);
    else
        print_question(watch, question, key == 'v');
}

const struct watch_face watch_screen = {
    .begin = begin,
    .decision = show_decision,
    .question = note_question,
    .settled = show_settlement,
    .notice = show_notice,
    .input = take_input,
    .idle_ms = idle_ms,
    .end = end,
};
