/* The Arm side: carries out the requests on its standard input, until that ends. */
#include "tests/arm/wire.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct session {
    rxj_executable *executable;
    rxj_instance *instance;
} session;

static bool has_lent; /* a part of the value that was sent last, which must then stay */

static void *copy_of(const void *thing, size_t size) {
    void *copy = malloc(size);
    if (!copy)
        give_up("out of memory");
    return memcpy(copy, thing, size);
}

static void *address_of(int64_t handle) {
    return (void *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
}

static rxj_value handle_for(const void *address) {
    return (rxj_value){RXJ_INTEGER, .integer = (intptr_t)address};
}

int64_t handle_of(const rxj_value *opaque) {
    has_lent = true;
    return (intptr_t)copy_of(opaque, sizeof *opaque);
}

rxj_value value_of(int64_t handle) {
    return *(rxj_value *)address_of(handle);
}

static rxj_status open_library(const char *path, rxj_value *result) {
    rxj_executable *executable = NULL;
    rxj_status status = rxj_executable_open(path, NULL, 0, &executable);
    *result = handle_for(executable);
    return status;
}

static rxj_status create(rxj_executable *executable, rxj_value *result) {
    session *made = copy_of(&(session){executable}, sizeof *made);
    *result = handle_for(made);
    return rxj_instance_create(executable, NULL, &made->instance);
}

static rxj_status use_function(order asked, const session *s, const char *name,
                               const rxj_value *args, size_t count, rxj_value *result) {
    const rxj_function *function = NULL;
    rxj_status status = rxj_executable_find(s->executable, name, &function);
    if (status)
        return status;
    return asked == BIND ? rxj_bind(s->instance, function, args, count)
                         : rxj_call(s->instance, function, args, count, result);
}

static rxj_status obey(order asked, void *subject, const char *name, const rxj_value *args,
                       size_t count, rxj_value *result) {
    const session *s = subject;
    switch (asked) {
    case OPEN: return open_library(name, result);
    case CREATE: return create(subject, result);
    case RELEASE: rxj_instance_release(s->instance); return NULL;
    case SEED: rxj_instance_seed(s->instance, (uint64_t)args->integer); return NULL;
    case CALL_BUILTIN: return rxj_call_builtin(s->instance, name, args, count, result);
    default: return use_function(asked, s, name, args, count, result);
    }
}

static void serve(order asked, FILE *from, FILE *to) {
    void *subject = address_of(receive_integer(from));
    const char *name = receive_text(from);
    rxj_value args = receive_value(from), result = {0};
    rxj_status status = obey(asked, subject, name, args.tuple.fields, args.tuple.count, &result);
    send_integer(to, rxj_status_code(status));
    send_text(to, status ? rxj_status_message(status) : "");
    has_lent = false;
    send_value(to, &result);
    if (!has_lent)
        rxj_value_release(&result);
    send_value(to, &args);
    fflush(to);
    rxj_status_release(status);
    forget_received();
}

int main(void) {
    FILE *replies = fdopen(0, "w"); /* a socket, so a module may still print */
    if (!replies)
        give_up("there is no standard input");
    for (int64_t asked = 0; fread(&asked, sizeof asked, 1, stdin);)
        serve((order)asked, stdin, replies);
    return fclose(replies);
}
