/* One object a line. Only a question has an `id`. */
#include "cli/steer/watch.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/otlp/emit.h"
#include "policy/decide.h"

/* Leaves out what is absent or empty. */
static void put(struct buffer *line, const char *key, const char *text)
{
    if (text && *text)
        emit_member(line, key, text);
}

static struct buffer line_for(const char *event)
{
    struct buffer line = buffer_with_limit(8 * (size_t)OPERATOR_MESSAGE_MAX);
    buffer_printf(&line, "{\"event\":\"%s\"", event);
    return line;
}

/* With no reader, SIGPIPE ends the watch. */
static void print(struct buffer *line)
{
    buffer_append_string(line, "}\n");
    int ignored __attribute__((unused)) = file_write_all(STDOUT_FILENO, buffer_slice(line));
}

static void put_request(struct buffer *line, const struct request *request)
{
    AUTO_FREE char *resource = request_subject(request);
    put(line, "action", action_name(request->action));
    put(line, "resource", resource);
    if (request->action <= ACTION_FS_OTHER) {
        put(line, "operation", fs_operation_name(request->fs.operation));
    } else if (action_has_url(request->action)) {
        put(line, "method", request->http.method);
    } else if (request->action == ACTION_MCP_CALL) {
        put(line, "method", request->mcp.method);
    } else if (action_runs_program(request->action)) {
        put(line, "command", request->shell.command);
        put(line, "cwd", request->shell.cwd);
    } else {
        put(line, "ip", request->net.ip);
    }
}

static void begin(const struct config *config, bool answers)
{
    AUTO_BUFFER struct buffer line = line_for("watching");
    put(&line, "box", config->name);
    buffer_printf(&line, ",\"asks\":%s", answers ? "true" : "false");
    print(&line);
}

static void show_decision(const struct seen_decision *decision)
{
    AUTO_BUFFER struct buffer line = line_for("decision");
    put(&line, "verdict", *decision->rule ? "deny" : "permit");
    put_request(&line, &decision->request);
    put(&line, "rule", decision->rule);
    put(&line, "approval", approval_name(decision->approval));
    if (*decision->rule && decision->went_ahead)
        buffer_append_string(&line, ",\"enforced\":false");
    print(&line);
}

static void show_question(struct watch *watch, const struct seen_question *question)
{
    (void)watch;
    AUTO_BUFFER struct buffer line = line_for("question");
    buffer_printf(&line, ",\"id\":%lld", (long long)question->id);
    put_request(&line, &question->request);
    if (!action_runs_program(question->request.action))
        put(&line, "command", question->gist ?: question->command);
    put(&line, "arguments", question->arguments);
    put(&line, "rule", question->rule);
    put(&line, "description", question->description);
    put(&line, "always", question->permits[0]);
    put(&line, "wider", question->wider_choice);
    put(&line, "always_wider", question->permits[1]);
    print(&line);
}

static void show_settlement(int64_t id, enum approval approval)
{
    AUTO_BUFFER struct buffer line = line_for("settled");
    buffer_printf(&line, ",\"question\":%lld", (long long)id);
    put(&line, "approval", approval_name(approval));
    print(&line);
}

static void show_notice(const char *text)
{
    AUTO_BUFFER struct buffer line = line_for("notice");
    put(&line, "text", text);
    print(&line);
}

const struct watch_face watch_json = {
    .begin = begin,
    .decision = show_decision,
    .question = show_question,
    .settled = show_settlement,
    .notice = show_notice,
    .input = watch_take_lines,
};
