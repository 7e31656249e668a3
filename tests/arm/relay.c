/* Makes a program's compiled code run on Arm, under qemu-user. The linker's --wrap puts these in
 * the place of the public functions, so a test needs no change.
 *
 * An executable here has only the module's signatures, and an instance only copies of the results.
 * RELAXJIT_ARM_CPU is what to build for, and QEMU_CPU what to run on. */
#include "jit/module.h"
#include "planner/config.h"
#include "tests/arm/wire.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage) */
#define WRAPS(name) __typeof__(name) __real_##name, __wrap_##name
WRAPS(rxj_compile);
WRAPS(rxj_instance_create);
WRAPS(rxj_instance_release);
WRAPS(rxj_instance_seed);
WRAPS(rxj_bind);
WRAPS(rxj_call);
WRAPS(rxj_call_builtin);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage) */

/* An executable or an instance here, and the one that it stands for. */
typedef struct twin {
    const void *here;
    int64_t there;
    struct twin *next;
} twin;

static twin *twins;
static rxj_instance *asking;

static void pair(const void *here, int64_t there) {
    twin *made = malloc(sizeof *made);
    if (!made)
        give_up("out of memory");
    *made = (twin){here, there, twins};
    twins = made;
}

static int64_t twin_of(const void *here) {
    for (const twin *t = twins; t; t = t->next)
        if (t->here == here)
            return t->there;
    give_up("only what rxj_compile made can run");
}

/* ---- The guest ---- */

static pid_t spawn(const char *const *words, int input) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    pid_t child = 0;
    if (posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) != 0)
        give_up("qemu-aarch64 and aarch64-linux-gnu-gcc are needed");
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

static struct guest {
    pid_t parent;
    FILE *to, *from;
} guest;

/* Each process has its own, which ends with it. */
static void start_guest(void) {
    int ends[2];
    if (guest.parent == getpid())
        return;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        give_up("there is no socket");
    spawn((const char *[]){"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", GUEST, NULL}, ends[1]);
    close(ends[1]);
    guest = (struct guest){getpid(), fdopen(ends[0], "w"), fdopen(ends[0], "r")};
}

static void forget_handle(void *handle) {
    (void)handle;
}

int64_t handle_of(const rxj_value *opaque) {
    return (intptr_t)rxj_object_pointer(opaque, forget_handle);
}

rxj_value value_of(int64_t handle) {
    rxj_value value = {0};
    void *pointer = (void *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
    if (rxj_object_create(asking, pointer, forget_handle, &value))
        give_up("out of memory");
    return value;
}

/* Only what has changed, since the rest may be read-only. */
static void write_back(const rxj_value *given, const rxj_value *now) {
    for (size_t i = 0; given->kind == RXJ_TUPLE && i < given->tuple.count; i++)
        write_back(&given->tuple.fields[i], &now->tuple.fields[i]);
    size_t bytes = given->kind == RXJ_TENSOR ? bytes_of(&given->tensor) : 0;
    if (!bytes)
        return;
    char *data = (char *)given->tensor.data + given->tensor.byte_offset;
    if (memcmp(data, now->tensor.data, bytes) != 0)
        memcpy(data, now->tensor.data, bytes);
}

/* `*result` lasts until the next request. */
static rxj_status ask(order asked, int64_t subject, const char *name, const rxj_value *args,
                      size_t count, rxj_value *result) {
    rxj_value given = {RXJ_TUPLE, .tuple = {args, count}};
    start_guest();
    forget_received();
    send_integer(guest.to, asked);
    send_integer(guest.to, subject);
    send_text(guest.to, name);
    send_value(guest.to, &given);
    fflush(guest.to);
    rxj_code code = (rxj_code)receive_integer(guest.from);
    const char *message = receive_text(guest.from);
    *result = receive_value(guest.from);
    rxj_value now = receive_value(guest.from);
    write_back(&given, &now);
    return code ? rxj_status_create(code, message) : NULL;
}

static rxj_status ask_instance(order asked, rxj_instance *instance, const char *name,
                               const rxj_value *args, size_t count, rxj_value *result) {
    rxj_value reply = {0};
    asking = instance;
    *result = (rxj_value){0};
    rxj_status status = ask(asked, twin_of(instance), name, args, count, &reply);
    return status ? status : rxj_copy_out(instance, &reply, result);
}

/* ---- Building ---- */

static void link_library(const rxj_text *object, char *library) {
    char input[] = P_tmpdir "/relaxjit-XXXXXX.o";
    int file = mkstemps(input, 2), ending = -1;
    if (file < 0 || write(file, object->data, object->size) != (ssize_t)object->size)
        give_up("the object cannot be written");
    close(file);
    close(mkstemp(library));
    const char *words[] = {"aarch64-linux-gnu-gcc", "-shared", "-o", library, input, "-lm", NULL};
    waitpid(spawn(words, STDIN_FILENO), &ending, 0);
    unlink(input);
    if (ending != 0)
        give_up("linking failed");
}

static rxj_status open_on_arm(const rxj_module *module, const rxj_config *given, rxj_value *out) {
    rxj_config config = rxj_config_or_default(given);
    const char *cpu = getenv("RELAXJIT_ARM_CPU");
    strcpy(config.triple, "aarch64-linux-gnu");
    snprintf(config.cpu, sizeof config.cpu, "%s", cpu ? cpu : "generic");
    rxj_text object = {0}, header = {0};
    RXJ_TRY(rxj_module_build(module, &config, "test_", &object, &header));
    char library[] = P_tmpdir "/relaxjit-XXXXXX";
    link_library(&object, library);
    rxj_text_release(&object);
    rxj_text_release(&header);
    rxj_status status = ask(OPEN, 0, library, NULL, 0, out);
    unlink(library);
    return status;
}

static rxj_status compile_signatures(const rxj_module *module, rxj_executable **out) {
    rxj_module *hollow = malloc(sizeof *hollow);
    if (!hollow)
        give_up("out of memory");
    *hollow = (rxj_module){1, rxj_module_retain(module), rxj_context_after(module)};
    rxj_context *c = &hollow->context;
    rxj_program *program = rxj_new_program(c, module->program);
    RXJ_EACH (func, module->program->funcs) {
        struct rxj_func *copy = rxj_copy(c, func, sizeof *func);
        copy->body = (rxj_body){.result = rxj_tuple(c, RXJ_NO_EXPRS)};
        copy->result_type = &rxj_unit_type;
        rxj_add_func(c, program, copy);
    }
    hollow->program = program;
    rxj_status status = __real_rxj_compile(hollow, NULL, out);
    rxj_module_release(hollow);
    return status;
}

/* ---- The public functions ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage) */
rxj_status __wrap_rxj_compile(const rxj_module *module, const rxj_config *config,
                              rxj_executable **out) {
    rxj_value opened = {0};
    rxj_status status = open_on_arm(module, config, &opened);
    status = status ? status : compile_signatures(module, out);
    if (!status)
        pair(*out, opened.integer);
    return status;
}

rxj_status __wrap_rxj_instance_create(rxj_executable *executable,
                                      const rxj_instance_options *options, rxj_instance **out) {
    rxj_value made = {0};
    RXJ_TRY(ask(CREATE, twin_of(executable), "", NULL, 0, &made));
    RXJ_TRY(__real_rxj_instance_create(executable, options, out));
    pair(*out, made.integer);
    return NULL;
}

void __wrap_rxj_instance_release(rxj_instance *instance) {
    if (instance)
        ask(RELEASE, twin_of(instance), "", NULL, 0, &(rxj_value){0});
    __real_rxj_instance_release(instance);
}

void __wrap_rxj_instance_seed(rxj_instance *instance, uint64_t seed) {
    rxj_value number = {RXJ_INTEGER, .integer = (int64_t)seed};
    ask(SEED, twin_of(instance), "", &number, 1, &(rxj_value){0});
}

rxj_status __wrap_rxj_bind(rxj_instance *instance, const rxj_function *function,
                           const rxj_value *weights, size_t count) {
    return ask_instance(BIND, instance, function->name, weights, count, &(rxj_value){0});
}

rxj_status __wrap_rxj_call(rxj_instance *instance, const rxj_function *function,
                           const rxj_value *args, size_t count, rxj_value *result) {
    return ask_instance(CALL, instance, function->name, args, count, result);
}

rxj_status __wrap_rxj_call_builtin(rxj_instance *instance, const char *name, const rxj_value *args,
                                   size_t count, rxj_value *result) {
    return ask_instance(CALL_BUILTIN, instance, name, args, count, result);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage) */
