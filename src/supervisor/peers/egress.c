#include "supervisor/peers/egress.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/directory.h"
#include "lib/sys/helper.h"
#include "lib/sys/spawn.h"
#include "lib/sys/thread.h"
#include "lib/url/url.h"
#include "supervisor/peers/answer_threads.h"
#include "supervisor/peers/secret_program.h"
#include "supervisor/peers/setup.h"

#define CERTIFICATE_NAME "cert.pem"

enum {
    TRUST_FILE_MAX = 16 * MIB
};

struct egress {
    struct answerer answerer;
    pid_t pid; /* stays unreaped until egress_stop(), so it is always safe to signal */
    int certificate;
    int questions;
    _Atomic uint64_t *changes; /* shared with the gateway */
    struct answer_threads *threads;

    int control;
    _Atomic int listeners_added;
};

static bool holds_private_key(struct slice text)
{
    static const char mark[] = "PRIVATE KEY";
    return memmem(text.ptr, text.len, mark, strlen(mark));
}

/* Every sandbox may read from this directory. */
static int check_trust_dir(int trust_dir, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    int r = directory_list(trust_dir, &names);
    if (r < 0)
        return error_system(err, r, "cannot list the box's trust directory");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUFFER struct buffer text = buffer_with_limit(TRUST_FILE_MAX);
        AUTO_CLOSE int fd = openat(trust_dir, names.items[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0 && file_read_all(fd, &text) != -EISDIR &&
            holds_private_key(buffer_slice(&text)))
            r = error_set(err, -EPERM,
                          "trust/%s holds a PRIVATE KEY; remove it from the box directory",
                          names.items[i]);
    }
    return r;
}

static int create_certificate_file(struct egress *egress, int trust_dir, struct error *err)
{
    unlinkat(trust_dir, CERTIFICATE_NAME, 0);
    egress->certificate =
        openat(trust_dir, CERTIFICATE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (egress->certificate < 0)
        return error_system(err, -errno, "cannot create trust/" CERTIFICATE_NAME);
    return 0;
}

/* Returns the file behind the count, which can never shrink under our mapping. */
static int share_change_count(struct egress *egress)
{
    size_t size = sizeof(*egress->changes);
    AUTO_CLOSE int fd = memfd_create("changes", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0)
        return or_errno(-1);
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return or_errno(-1);
    egress->changes = mapped;
    return take_fd(&fd);
}

int egress_start(struct egress **ret, struct error *err)
{
    struct egress *egress = *ret = NEW(struct egress);
    *egress = (struct egress){
        .answerer.spool_dir = -1, .certificate = -1, .questions = -1, .control = -1
    };
    AUTO_CLOSE int changes = share_change_count(egress), control = -1, questions = -1;
    int r = changes < 0 ? changes : socket_pair(&egress->control, &control);
    if (r < 0 || (r = socket_pair(&egress->questions, &questions)) < 0)
        return error_system(err, r, "cannot start the gateway");
    struct spawn gateway = { .inherited = "SSL_CERT_FILE SSL_CERT_DIR RES_OPTIONS LOCALDOMAIN" };
    int fds[] = { SPAWN_DEV_NULL,
                  SPAWN_DEV_NULL,
                  STDERR_FILENO,
                  [GATEWAY_CONTROL_FD] = control,
                  [GATEWAY_QUESTIONS_FD] = questions,
                  [GATEWAY_CHANGES_FD] = changes };
    egress->pid = helper_start("gateway", (char *[2]){ 0 }, gateway, fds, ARRAY_LEN(fds), err);
    return egress->pid < 0 ? egress->pid : 0;
}

int egress_configure(struct egress *egress, const struct egress_setup *setup,
                     struct strings *placeholders, struct strings *disclosures, struct error *err)
{
    const struct config *config = egress->answerer.config = setup->config;
    egress->answerer.enforcer = setup->enforcer;
    enforcer_count_changes(setup->enforcer, egress->changes);
    egress->answerer.mcp = setup->mcp;
    AUTO(buffer_wipe) struct buffer body = buffer_with_limit(SETUP_MAX);
    int r = setup_build(config, &body, placeholders, disclosures, err);
    if (r < 0)
        return r;
    egress->answerer.gateway = egress->questions;
    setup_list_aws_files(config, &egress->answerer.aws_files);
    egress->answerer.credsd_socket = setup_credsd_socket(config);
    egress->answerer.spool_dir = fcntl(setup->trust_dir, F_DUPFD_CLOEXEC, 0);
    if (egress->answerer.spool_dir < 0)
        return error_system(err, -errno, "cannot start the gateway");
    if ((r = check_trust_dir(setup->trust_dir, err)) < 0 ||
        (r = create_certificate_file(egress, setup->trust_dir, err)) < 0)
        return r;
    r = answer_threads_start(&egress->answerer, egress->questions, &egress->threads);
    if (r < 0)
        return error_system(err, r, "cannot start the thread that answers the gateway");
    setup_wipe_secrets(config);
    /* If the gateway has failed already, egress_wait_ready() will say why. */
    r = message_send(egress->control, CONTROL_SETUP, &body, &setup->receiver, setup->receiver >= 0);
    if (r < 0 && r != -EPIPE && r != -ECONNRESET)
        return error_system(err, r, "cannot configure the gateway");
    return 0;
}

/* Box has blocked these signals to pass them to the agent, but a secret source may take long. */
static bool is_interrupted(int control)
{
    sigset_t ending = SIGNAL_SET(SIGINT, SIGTERM, SIGHUP);
    AUTO_CLOSE int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    struct pollfd events[] = { { control, POLLIN, 0 }, { signals, POLLIN, 0 } };
    return poll(events, ARRAY_LEN(events), -1) > 0 && !events[0].revents;
}

int egress_wait_ready(struct egress *egress, struct error *err)
{
    if (egress->certificate < 0)
        return 0;
    if (egress->answerer.config->secret_program_count > 0 && is_interrupted(egress->control))
        return error_set(err, -EINTR, "interrupted while waiting for a secret source");
    AUTO_MESSAGE struct message message = { 0 };
    if (message_receive(egress->control, ERROR_TEXT_MAX, &message) < 0)
        return egress_describe_failure(egress, err);
    const char *text = message_get_string(&message.reader);
    if (message.type != CONTROL_READY) {
        error_describe(err, "%s", text);
        err->blames_machine = message_get_number(&message.reader);
        return -EIO;
    }
    if (holds_private_key(slice_of_string(text)))
        return error_set(err, -EPROTO,
                         "the gateway sent a PRIVATE KEY for trust/" CERTIFICATE_NAME);
    int r = file_write_all(egress->certificate, slice_of_string(text));
    fd_close(&egress->certificate);
    return r < 0 ? error_system(err, r, "cannot write trust/" CERTIFICATE_NAME) : 0;
}

/* Returns the id. */
static int send_about_listener(struct egress *egress, enum control_type type, int id, int socket)
{
    int r = message_send(egress->control, type, MESSAGE_NUMBERS(id), &socket, socket >= 0);
    /* A gateway that has gone is reported once, with its cause, by the functions made for that. */
    return r < 0 && r != -EPIPE && r != -ECONNRESET ? r : id;
}

int egress_add_listener(struct egress *egress, enum control_type kind, int socket)
{
    return send_about_listener(egress, kind, ++egress->listeners_added, socket);
}

void egress_remove_listener(struct egress *egress, int id)
{
    if (id > 0)
        send_about_listener(egress, CONTROL_REMOVE_LISTENER, id, -1);
}

int egress_add_ingress(struct egress *egress, int socket, struct launcher *launcher, int network,
                       uint16_t port)
{
    int copy = or_errno(fcntl(network, F_DUPFD_CLOEXEC, 0));
    if (copy < 0)
        return copy;
    int id = ++egress->listeners_added;
    struct inlet *inlet = NEW(struct inlet);
    *inlet = (struct inlet){ id, launcher, copy, port, NULL };
    while (!atomic_compare_exchange_weak(&egress->answerer.inlets, &inlet->next, inlet))
        continue;
    return send_about_listener(egress, CONTROL_ADD_INGRESS, id, socket);
}

int egress_add_arrival(struct egress *egress, int listener_id, int channel)
{
    egress->answerer.has_had_streams = true;
    int r = send_about_listener(egress, CONTROL_ADD_ARRIVAL, listener_id, channel);
    return r < 0 ? r : 0;
}

void egress_note_turned_away(struct egress *egress, const struct egress_command *command,
                             const struct authority *destination)
{
    static const char why[] = "the gateway has no room for another connection";
    commands_print(command ? command->token : "", "gateway", slice_of_string(why));
    struct request request = { ACTION_TCP_CONNECT,
                               .net = { .host = destination->host, .port = destination->port } };
    enforcer_record_refusal(egress->answerer.enforcer, &request, NULL,
                            (struct refusal){ "egress", why });
}

int egress_failure_fd(const struct egress *egress)
{
    return egress->threads->failure;
}

int egress_describe_failure(struct egress *egress, struct error *err)
{
    siginfo_t end = { 0 };
    kill(egress->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)egress->pid, &end, WEXITED | WNOWAIT));
    if (egress->threads->saw_malformed)
        return error_set(err, -EPROTO,
                         "the gateway sent a malformed message, so the box was stopped");
    return error_set(err, -EPIPE, "the gateway died (%s %d), so the box was stopped",
                     end.si_code == CLD_EXITED ? "exit status" : "signal", end.si_status);
}

void egress_dismiss(struct egress *egress)
{
    if (!egress)
        return;
    if (egress->threads && egress->answerer.has_had_streams) {
        shutdown(egress->control, SHUT_WR);
        poll(&(struct pollfd){ .fd = egress_failure_fd(egress), .events = POLLIN }, 1,
             GATEWAY_DRAIN_MS + GATEWAY_REPORT_MS);
    }
    if (egress->pid > 0)
        kill(egress->pid, SIGKILL);
    answer_threads_free(take_ptr(&egress->threads));
}

void egress_stop(struct egress *egress)
{
    if (!egress)
        return;
    egress_dismiss(egress);
    if (egress->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(egress->pid, NULL, 0));
    secret_programs_end();
    fd_close(&egress->questions);
    while (egress->answerer.inlets) {
        AUTO_FREE struct inlet *inlet = egress->answerer.inlets;
        egress->answerer.inlets = inlet->next;
        fd_close(&inlet->network);
    }
    if (egress->changes)
        munmap((void *)egress->changes, sizeof(*egress->changes));
    free(egress->answerer.credsd_socket);
    fd_close(&egress->answerer.spool_dir);
    strings_done(&egress->answerer.aws_files);
    fd_close(&egress->certificate);
    fd_close(&egress->control);
    free(egress);
}
