#include "tests/support/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MESSAGES, TENSORS, CHANNELS };
enum { PATIENCE_SECONDS = 300 };

/* By channel, own rank and other rank. A tensor of a test's fits in a socket's buffer. */
static int sockets[CHANNELS][MOST_RANKS][MOST_RANKS];
static int own;

static const char *put(int channel, int to, const void *data, size_t bytes) {
    return send(sockets[channel][own][to], data, bytes, MSG_NOSIGNAL) < 0 ? "it is gone" : NULL;
}

static const char *get(int channel, int from, void *data, size_t room) {
    return recv(sockets[channel][own][from], data, room, 0) <= 0 ? "it is gone" : NULL;
}

static const char *send_message(void *data, int32_t to, const void *message, size_t bytes) {
    (void)data;
    ck_assert_uint_le(bytes, RXJ_MOST_MESSAGE_BYTES);
    return put(MESSAGES, to, message, bytes);
}

static const char *receive_message(void *data, int32_t from, void *message) {
    (void)data;
    return get(MESSAGES, from, message, RXJ_MOST_MESSAGE_BYTES);
}

static void add_up(const rxj_collective *c, const float *parts) {
    ck_assert(c->reduction == RXJ_REDUCE_SUM && c->dtype.code == kDLFloat && c->dtype.bits == 32);
    float *sums = memset(c->output, 0, c->count * sizeof *sums);
    for (int64_t i = 0; i < c->ranks * c->count; i++)
        sums[i % c->count] += parts[i];
}

/* Each sends all of its input to each, who picks what it needs. */
static const char *run(void *data, const rxj_collective *c) {
    (void)data;
    size_t part = c->count * c->dtype.bits / 8,
           given = part * (c->kind == RXJ_SCATTER ? c->ranks : 1);
    if (c->kind == RXJ_SEND || c->kind == RXJ_RECEIVE)
        return c->input ? put(TENSORS, c->peer, c->input, part)
                        : get(TENSORS, c->peer, c->output, part);
    int first = c->in_group ? own / c->ranks * c->ranks : 0;
    bool is_from_root = c->kind == RXJ_BROADCAST || c->kind == RXJ_SCATTER;
    char *all = calloc(c->ranks, part);
    for (int i = 0; c->input && i < c->ranks; i++)
        if (first + i == own)
            memcpy(all + i * part, c->input, given);
        else
            ck_assert(!put(TENSORS, first + i, c->input, given));
    for (int i = 0; i < (is_from_root ? 1 : c->ranks); i++)
        ck_assert(first + i == own || !get(TENSORS, first + i, all + i * part, given));
    if (c->kind == RXJ_ALL_REDUCE)
        add_up(c, (const float *)all);
    else if (c->output)
        memcpy(c->output, all + (c->kind == RXJ_SCATTER ? own - first : 0) * part,
               part * (is_from_root ? 1 : c->ranks));
    free(all);
    return NULL;
}

static void connect_all(void) {
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int a = 0; a < MOST_RANKS; a++)
            for (int b = 0; b < a; b++) {
                int pair[2];
                ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
                sockets[channel][a][b] = pair[0];
                sockets[channel][b][a] = pair[1];
            }
}

/* So that a rank's ends close when it dies. */
static void close_all_but(int kept) {
    for (int channel = 0; channel < CHANNELS; channel++)
        for (int a = 0; a < MOST_RANKS; a++)
            for (int b = 0; b < MOST_RANKS; b++)
                if (a != b && a != kept)
                    close(sockets[channel][a][b]);
}

static void release_executables(const job *what) {
    for (int i = 0; i < MOST_RANKS; i++)
        rxj_executable_release(what->executables[i]);
}

static _Noreturn void be_rank(const job *what, int number) {
    alarm(PATIENCE_SECONDS);
    close_all_but(own = number);
    rank self = {number, what->ranks,
                 .r.executable = what->executables[what->executables[number] ? number : 0]};
    rxj_communicator link = {sizeof link, number,       what->ranks,     what->groups,
                             NULL,        send_message, receive_message, run};
    EXPECT_OK(rxj_world_create(&link, &self.world));
    rxj_instance_options options = {.size = sizeof options, .world = self.world};
    EXPECT_OK(rxj_instance_create(self.r.executable, &options, &self.r.instance));
    what->body(&self);
    self.r.executable = NULL;
    stop(&self.r);
    rxj_world_release(self.world);
    release_executables(what);
    exit(EXIT_SUCCESS);
}

void run_job(job what) {
    pid_t children[MOST_RANKS] = {0};
    connect_all();
    fflush(NULL);
    for (int number = 0; number < what.ranks; number++) {
        children[number] = check_fork();
        if (!children[number])
            be_rank(&what, number);
    }
    close_all_but(-1);
    int statuses[MOST_RANKS] = {0};
    for (int number = 0; number < what.ranks; number++)
        waitpid(children[number], &statuses[number], 0);
    for (int number = 0; number < what.ranks; number++)
        ck_assert_msg(!statuses[number], "rank %d ended with %#x", number, statuses[number]);
    release_executables(&what);
}

rxj_executable *compile_for_ranks(const char *source, int ranks, const char *key,
                                  const char *value) {
    char *text = NULL;
    rxj_executable *executable = NULL;
    ck_assert_int_ge(asprintf(&text, "N = %d\n%s", ranks, source), 0);
    rxj_module *module = parse_module(text);
    rxj_config *config = config_with(key, value);
    EXPECT_OK(rxj_compile(module, config, &executable));
    rxj_config_release(config);
    rxj_module_release(module);
    free(text);
    return executable;
}
