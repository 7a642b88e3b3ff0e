#include "cli/steer/watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "cli/choice.h"
#include "cli/steer/arguments.h"
#include "cli/steer/client.h"
#include "cli/steer/permit.h"
#include "cli/steer/policy_file.h"
#include "cli/verb.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "policy/decide.h"

enum {
    INPUT_LINE_MAX = 256,
    RELOAD_INTERVAL_MS = 1000,
};

struct watch {
    const struct config *config;
    const struct watch_face *face;
    int box;
    bool answers;
    struct seen_question **questions;
    size_t question_count;
    struct buffer line;
    /* The latest "always", until it is in force and the commands' view shows what it opens. The box
     * honours the answer meanwhile. */
    struct policy_edit edit;
    enum reload_manner manner;
    int64_t reload_at_ms;
};

static void notify(const struct watch *watch, char *text)
{
    watch->face->notice(text);
    free(text);
}

const struct seen_question *watch_question_at(const struct watch *watch, size_t index)
{
    return index < watch->question_count ? watch->questions[index] : NULL;
}

const struct seen_question *watch_find_question(const struct watch *watch, int64_t id)
{
    for (size_t i = 0; i < watch->question_count; i++)
        if (watch->questions[i]->id == id)
            return watch->questions[i];
    return NULL;
}

static void question_free(struct seen_question *question)
{
    message_done(&question->message);
    free(question->resource);
    free(question->gist);
    free(question->arguments);
    free(question->permits[0]);
    free(question->permits[1]);
    free(question->wider_choice);
    free(question);
}

/* If the box has gone, the next wait finds that out. */
static void send_answer(const struct watch *watch, int64_t id, enum approval approval, bool is_wide)
{
    int ignored __attribute__((unused)) =
        message_send(watch->box, OPERATOR_ANSWER, MESSAGE_NUMBERS(id, approval, is_wide), NULL, 0);
}

static bool add_permit(struct watch *watch, const char *permit)
{
    struct error err;
    struct policy_edit edit = { 0 };
    int r = permit ? policy_file_add(watch->config->file.path, "Added in `box watch`", permit,
                                     &edit, &err)
                   : error_set(&err, -EINVAL, "no permit can say that");
    if (r < 0) {
        policy_edit_done(&edit);
        notify(watch, string_format("allowed only for this run: %s", err.text));
        return false;
    }
    policy_edit_done(&watch->edit);
    watch->edit = edit;
    watch->manner = RELOAD_AHEAD_OF_VIEW;
    watch->reload_at_ms = 0;
    notify(watch, string_format("added the permit to %s", edit.sources.config->policy.path));
    for (size_t i = 0; i < edit.sources.warnings.count; i++)
        notify(watch, string_format("warning: %s", edit.sources.warnings.items[i]));
    return true;
}

void watch_answer(struct watch *watch, const struct seen_question *question, enum approval approval,
                  bool is_wide)
{
    is_wide &= question->wider_choice != NULL;
    if (approval == APPROVAL_ALWAYS && !add_permit(watch, question->permits[is_wide]))
        approval = APPROVAL_FOR_RUN;
    send_answer(watch, question->id, approval, is_wide);
}

/* A new sandbox has to wait until no command runs. Returns the time to the next try. */
static int reload_if_due(struct watch *watch)
{
    if (!watch->edit.sources.config)
        return -1;
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms < watch->reload_at_ms)
        return (int)(watch->reload_at_ms - now_ms);
    struct error err;
    /* Whoever has edited the file since may not be finished. */
    int r = policy_file_is_unchanged(&watch->edit)
                ? client_reload(watch->config, watch->manner, false, NULL, &err)
                : 0;
    if (r == -EINPROGRESS)
        watch->manner = RELOAD_IF_IDLE;
    if (r == -EBUSY || r == -EINPROGRESS) {
        watch->reload_at_ms = now_ms + RELOAD_INTERVAL_MS;
        return RELOAD_INTERVAL_MS;
    }
    if (r < 0 && r != -ESRCH)
        notify(watch, string_format("the box has not reloaded its policy: %s", err.text));
    policy_edit_done(&watch->edit);
    return -1;
}

static void take_line(struct watch *watch, const char *line)
{
    AUTO_STRINGS struct strings words = { 0 };
    AUTO_FREE char *copy = string_copy(line);
    for (char *rest = copy, *word; (word = strtok_r(rest, " \t\r", &rest));)
        strings_add(&words, word);
    if (words.count == 0)
        return;
    static const enum approval answers[] = { APPROVAL_ONCE, APPROVAL_FOR_RUN, APPROVAL_ALWAYS,
                                             APPROVAL_DENIED };
    enum approval approval = APPROVAL_UNASKED;
    for (size_t i = 0; words.count > 1 && i < ARRAY_LEN(answers); i++)
        if (text_equal(words.items[1], approval_name(answers[i])))
            approval = answers[i];
    char *end;
    const struct seen_question *question =
        watch_find_question(watch, strtoll(words.items[0], &end, 10));
    bool is_wide = words.count == 3 && text_equal(words.items[2], "wider");
    if (*end || !approval || words.count != 2U + is_wide)
        notify(watch,
               string_format("\"%s\" is not of the form ID once|run|always|deny [wider]", line));
    else if (!question)
        notify(watch, string_format("question %s is not open", words.items[0]));
    else if (is_wide && !question->wider_choice)
        notify(watch, string_format("question %s has no wider choice", words.items[0]));
    else
        watch_answer(watch, question, approval, is_wide);
}

void watch_take_lines(struct watch *watch, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.ptr[i] != '\n') {
            buffer_append_byte(&watch->line, bytes.ptr[i] ?: '?');
            continue;
        }
        take_line(watch, watch->line.overflowed ? "(a long line)" : buffer_string(&watch->line));
        buffer_truncate(&watch->line, 0);
    }
}

/* Claude Code and Codex put what the model wrote at the end of a long script of their own. */
static char *gist_of(const char *command)
{
    static const char *const openings[] = { " && eval '", "exec '/" };
    for (size_t i = 0; i < ARRAY_LEN(openings); i++) {
        const char *start = strstr(command, openings[i]);
        start = start && i == 1 ? strstr(start, " -c '") : start;
        if (!start)
            continue;
        start = strchr(start, '\'') + 1;
        const char *end = strstr(start, "' < /dev/null && pwd -P") ?: strrchr(start, '\'');
        return string_copy_n(start, end ? (size_t)(end - start) : SIZE_MAX);
    }
    return NULL;
}

static void take_question(struct watch *watch, struct message *message)
{
    struct seen_question *question = NEW(struct seen_question);
    question->message = *message;
    *message = (struct message){ 0 };
    struct message_reader *reader = &question->message.reader;
    question->id = message_get_number(reader);
    operator_get_request(reader, &question->request);
    struct slice arguments = message_get_bytes(reader);
    question->command = message_get_string(reader);
    question->rule = message_get_string(reader);
    question->description = message_get_string(reader);
    bool takes_permit = message_get_number(reader);

    const struct request *request = &question->request;
    /* One that was open as we attached can come twice. */
    if (!watch->answers || watch_find_question(watch, question->id)) {
        question_free(question);
        return;
    }
    question->resource = request_subject(request);
    question->gist = gist_of(question->command);
    if (request->action == ACTION_MCP_CALL && request->mcp.tool)
        question->arguments = arguments_show(arguments);
    question->wider_choice = permit_wider_choice(watch->config, request);
    for (size_t i = 0;
         takes_permit && watch->config->policy.path && i < 1U + !!question->wider_choice; i++)
        question->permits[i] = permit_text(&(struct wanted_permit){
            *request, i == 1, false, *question->rule ? question->rule : NULL });
    *ARRAY_APPEND(watch->questions, watch->question_count) = question;
    watch->face->question(watch, question);
}

static void take_settlement(struct watch *watch, struct message_reader *reader)
{
    int64_t id = message_get_number(reader), approval = message_get_number(reader);
    size_t kept = 0, count = watch->question_count;
    for (size_t i = 0; i < count; i++) {
        if (watch->questions[i]->id == id)
            question_free(watch->questions[i]);
        else
            watch->questions[kept++] = watch->questions[i];
    }
    watch->question_count = kept;
    if (kept < count && approval_name(approval))
        watch->face->settled(id, (enum approval)approval);
}

static bool receive(struct watch *watch)
{
    AUTO_MESSAGE struct message message = { 0 };
    if (message_receive(watch->box, OPERATOR_MESSAGE_MAX, &message) < 0)
        return false;
    struct message_reader *reader = &message.reader;
    if (message.type == OPERATOR_QUESTION) {
        take_question(watch, &message);
    } else if (message.type == OPERATOR_SETTLED) {
        take_settlement(watch, reader);
    } else if (message.type == OPERATOR_DROPPED) {
        notify(watch, string_format("%lld decisions came too fast to show; `box log` has them",
                                    (long long)message_get_number(reader)));
    } else if (message.type == OPERATOR_DECISION) {
        struct seen_decision decision;
        operator_get_request(reader, &decision.request);
        decision.went_ahead = message_get_number(reader);
        decision.approval = (enum approval)message_get_number(reader);
        decision.rule = message_get_string(reader);
        watch->face->decision(&decision);
    }
    return true;
}

/* Returns false at the end of the input, after which nobody here can answer. */
static bool read_input(struct watch *watch)
{
    uint8_t bytes[INPUT_LINE_MAX];
    ssize_t len = read(STDIN_FILENO, bytes, sizeof(bytes));
    if (len > 0)
        watch->face->input(watch, slice_of(bytes, (size_t)len));
    if (len > 0 || (len < 0 && (errno == EINTR || errno == EAGAIN)))
        return true;
    watch_take_lines(watch, slice_of_string("\n"));
    watch->answers = false;
    int ignored __attribute__((unused)) =
        message_send(watch->box, OPERATOR_ONLY_LOOK, NULL, NULL, 0);
    return false;
}

static int follow(struct watch *watch)
{
    sigset_t ending = SIGNAL_SET(SIGINT, SIGQUIT, SIGTERM, SIGHUP);
    /* The terminal has to be put back. */
    if (watch->face->end)
        sigprocmask(SIG_BLOCK, &ending, NULL);
    AUTO_CLOSE int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    watch->face->begin(watch->config, watch->answers);
    struct pollfd events[] = { { watch->answers ? STDIN_FILENO : -1, POLLIN, 0 },
                               { watch->box, POLLIN, 0 },
                               { signals, POLLIN, 0 } };
    for (bool runs = true; runs && !events[2].revents;) {
        /* As unsigned numbers, -1 is the longest wait. */
        unsigned reload_ms = (unsigned)reload_if_due(watch);
        unsigned face_ms = (unsigned)(watch->face->idle_ms ? watch->face->idle_ms(watch) : -1);
        if (poll(events, ARRAY_LEN(events), (int)(reload_ms < face_ms ? reload_ms : face_ms)) < 0)
            continue;
        if (events[0].revents && !read_input(watch))
            events[0].fd = -1;
        if (events[1].revents && !(runs = receive(watch)))
            watch->face->notice("the box has stopped");
    }
    if (watch->face->end)
        watch->face->end();
    return 0;
}

static void watch_done(struct watch *watch)
{
    fd_close(&watch->box);
    for (size_t i = 0; i < watch->question_count; i++)
        question_free(watch->questions[i]);
    free(watch->questions);
    buffer_done(&watch->line);
    policy_edit_done(&watch->edit);
}

static bool prints_json, only_shows;

static int run(struct verb_call *call, struct error *err)
{
    int r = choice_load_box(call, config_load_for_authoring, err);
    if (r < 0)
        return r;
    AUTO(watch_done)
    struct watch watch = { .config = call->config,
                           .face = prints_json ? &watch_json : &watch_screen,
                           .answers = !only_shows,
                           .line = buffer_with_limit(INPUT_LINE_MAX) };
    watch.box = client_order(call->config->box_dir, OPERATOR_WATCH, MESSAGE_NUMBERS(watch.answers),
                             NULL, err);
    return watch.box < 0 ? watch.box : follow(&watch);
}

const struct verb verb_watch = {
    .name = "watch",
    .arguments = CHOICE_ARGUMENTS " [--json] [--no-ask]",
    .summary = "Show what a running box does, and answer what it would be denied",
    .details = CHOICE_DETAILS
    "  --json         print an object a line, and read lines of ID once|run|always|deny\n"
    "  --no-ask       only show\n\n"
    "Run it in a second terminal. A request that no rule covers, or that a forbid\n"
    "marked @ask covers, waits up to 120 seconds for your answer.\n",
    .grammar = TAKES_BOX,
    .options = OPTIONS({ "json", .flag = &prints_json }, { "no-ask", .flag = &only_shows }),
    .run = run,
};
