/* The process's worker threads, which are dealt out among the calls in progress so that, with their
 * callers, they are no more than the cores. docs/threads.md says why no library does this job. */
#pragma once

#include "runtime/threads/cores.h"
#include "runtime/threads/loop.h"

/* An instance, as the workers know it. One thread at a time uses it. */
typedef struct rxj_client {
    size_t wanted; /* threads, or 0 for the default */
    rxj_cores cores;
    struct rxj_team *team; /* the one that it holds, or last held; NULL if it is not enrolled */
    unsigned forks;        /* how many lay behind the process when it enrolled */
} rxj_client;

/* Starts as many workers as the client can use, if they are not there. With fewer, if the system
 * refuses a thread, loops still run. The last client to withdraw ends them. */
void rxj_enrol(rxj_client *client, size_t wanted);
void rxj_withdraw(rxj_client *client);

/* How many threads the client's next loop may count on, with its own. The first such question in a
 * call claims workers, and rxj_release_team gives them back at its end. */
unsigned rxj_claim_team(rxj_client *client);
void rxj_release_team(rxj_client *client);

/* Runs a loop with no more `seats` than were claimed, and at least 2. */
void rxj_run_on_team(const rxj_client *client, rxj_task *task, void *closure, int64_t count,
                     unsigned seats, unsigned pieces_a_seat);
