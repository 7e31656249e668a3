/* An LLVM context serves one thread, so the module travels as bitcode. A thread takes the next
 * piece, a run of kernels, and reads just those into a context of its own. No pass looks across
 * functions, so each gets the same code as it would in one module.
 *
 * The first piece is what stays in the module itself: its variables and its host code. */
#include "jit/pieces.h"

#include "jit/pauses.h"
#include "jit/progress.h"
#include "runtime/threads/cores.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    LEAST_INSTRUCTIONS = 1500, /* in a piece: fewer would not pay for setting LLVM up */
    MOST_INSTRUCTIONS = 20000, /* so that a compile can soon be stopped */
    PIECES_A_THREAD = 6,       /* so that the threads end at about the same time */
    MOST_COPIED_BYTES = 256,   /* of a constant that each piece has for itself, and can fold */
    AT_HOME = 0,
};

typedef RXJ_VEC(LLVMValueRef) symbols;

typedef struct job {
    const rxj_cpu *cpu;
    cpu_set_t cores;
    size_t *piece_of; /* by a function's position among those that are defined */
    size_t count;
    LLVMMemoryBufferRef bitcode;
    rxj_string *objects; /* each is in the arena of the thread that made it */
    atomic_size_t next, done;
} job;

typedef struct worker {
    job *shared;
    rxj_context c;
    pthread_t thread;
    bool is_running;
    rxj_status status;
} worker;

static const char *name_of(LLVMValueRef symbol) {
    return LLVMGetValueName2(symbol, &(size_t){0});
}

static symbols defined_functions(rxj_context *c, LLVMModuleRef module) {
    symbols found = {0};
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f))
            RXJ_PUSH(c, found, f);
    return found;
}

/* ---- Dividing ---- */

/* 0 for a function that is no part of a kernel. */
static size_t instructions_to_share(LLVMValueRef function) {
    const char *name = name_of(function);
    bool is_kernel = rxj_starts_with(name, "kernel.") || rxj_starts_with(name, "range.") ||
                     rxj_starts_with(name, "task.");
    return is_kernel ? rxj_instruction_count(function) : 0;
}

static job *divide(rxj_context *c, LLVMModuleRef module, size_t threads) {
    symbols functions = defined_functions(c, module);
    size_t *sizes = rxj_alloc(c, functions.count, sizeof *sizes), total = 0;
    for (size_t i = 0; i < functions.count; i++) {
        sizes[i] = instructions_to_share(functions.at[i]);
        total += sizes[i];
    }
    size_t share = total / threads / PIECES_A_THREAD;
    share = (size_t)rxj_min(rxj_max((int64_t)share, LEAST_INSTRUCTIONS), MOST_INSTRUCTIONS);
    job *shared = RXJ_NEW(c, job, .piece_of = rxj_alloc(c, functions.count, sizeof(size_t)),
                          .count = 1, .next = 1);
    for (size_t i = 0, filled = share; total > share && i < functions.count; i++) {
        if (filled >= share && rxj_starts_with(name_of(functions.at[i]), "kernel.")) {
            shared->count++;
            filled = 0;
        }
        filled += sizes[i];
        shared->piece_of[i] = sizes[i] ? shared->count - 1 : AT_HOME;
    }
    return shared;
}

static bool is_copied(LLVMModuleRef module, LLVMValueRef variable) {
    return LLVMGetLinkage(variable) == LLVMPrivateLinkage && LLVMIsGlobalConstant(variable) &&
           LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGlobalGetValueType(variable)) <=
               MOST_COPIED_BYTES;
}

static void release_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

/* Without the values of the variables that stay at home: a linked weight can be large. */
static LLVMMemoryBufferRef write_bitcode(rxj_context *c, LLVMModuleRef module) {
    void **held = rxj_defer(c, release_buffer);
    symbols variables = {0}, values = {0};
    for (LLVMValueRef v = LLVMGetFirstGlobal(module); v; v = LLVMGetNextGlobal(v)) {
        if (is_copied(module, v))
            continue;
        RXJ_PUSH(c, variables, v);
        RXJ_PUSH(c, values, LLVMGetInitializer(v));
        LLVMSetLinkage(v, LLVMExternalLinkage);
        LLVMSetInitializer(v, NULL);
    }
    *held = LLVMWriteBitcodeToMemoryBuffer(module);
    for (size_t i = 0; i < variables.count; i++)
        LLVMSetInitializer(variables.at[i], values.at[i]);
    return *held;
}

/* ---- One piece ---- */

/* What once was internal stays marked as near, and objects may be loaded far apart. So a symbol
 * from another piece needs a new declaration. */
static void declare_instead(rxj_context *c, LLVMValueRef symbol) {
    LLVMModuleRef module = LLVMGetGlobalParent(symbol);
    LLVMTypeRef type = LLVMGlobalGetValueType(symbol);
    const char *name = rxj_format(c, "%s", name_of(symbol));
    LLVMSetValueName2(symbol, "", 0);
    LLVMSetLinkage(symbol, LLVMInternalLinkage);
    LLVMValueRef declared = LLVMIsAFunction(symbol) ? LLVMAddFunction(module, name, type)
                                                    : LLVMAddGlobal(module, type, name);
    if (!LLVMIsAFunction(symbol)) {
        LLVMSetGlobalConstant(declared, LLVMIsGlobalConstant(symbol));
        LLVMSetAlignment(declared, LLVMGetAlignment(symbol));
    }
    LLVMReplaceAllUsesWith(symbol, declared);
}

/* Returns the other functions, which nothing refers to any more. */
static symbols keep_piece(rxj_context *c, const job *shared, LLVMModuleRef module, size_t piece) {
    symbols functions = defined_functions(c, module), others = {0};
    for (size_t i = 0; i < functions.count; i++) {
        LLVMSetLinkage(functions.at[i], LLVMExternalLinkage);
        if (shared->piece_of[i] != piece) {
            declare_instead(c, functions.at[i]);
            RXJ_PUSH(c, others, functions.at[i]);
        }
    }
    return others;
}

static void release_module(void *module) {
    LLVMDisposeModule(module);
}

static _Noreturn void fail_to_read(rxj_context *c) {
    rxj_throw(c, rxj_error(RXJ_ERROR_INTERNAL, "LLVM cannot read the bitcode that it wrote"));
}

/* Linking reads the bodies of the external functions alone. */
static void read_piece(rxj_context *c, const job *shared, size_t piece, LLVMModuleRef into) {
    void **held = rxj_defer(c, release_module);
    LLVMModuleRef whole = NULL;
    if (LLVMGetBitcodeModuleInContext2(
            LLVMGetModuleContext(into),
            LLVMCreateMemoryBufferWithMemoryRange(LLVMGetBufferStart(shared->bitcode),
                                                  LLVMGetBufferSize(shared->bitcode), "", false),
            &whole))
        fail_to_read(c);
    *held = whole;
    keep_piece(c, shared, whole, piece);
    for (LLVMValueRef v = LLVMGetLastGlobal(whole); v; v = LLVMGetPreviousGlobal(v))
        if (LLVMIsDeclaration(v))
            declare_instead(c, v);
    *held = NULL;
    if (LLVMLinkModules2(into, whole))
        fail_to_read(c);
}

static rxj_string compile(rxj_context *c, const rxj_cpu *cpu, LLVMModuleRef module,
                          LLVMTargetMachineRef target) {
    rxj_optimise_host(c, module, cpu, target);
    return rxj_generate_code(c, module, target, LLVMObjectFile);
}

/* Whether one was left. */
static bool compile_next_piece(rxj_context *c, job *shared, LLVMContextRef llvm,
                               LLVMTargetMachineRef target) {
    size_t piece = shared->next++;
    if (piece >= shared->count)
        return false;
    LLVMModuleRef module = rxj_new_llvm_module(llvm, "kernels", target);
    read_piece(c, shared, piece, module);
    shared->objects[piece] = compile(c, shared->cpu, module, target);
    LLVMDisposeModule(module);
    shared->done++;
    return true;
}

/* ---- Threads ---- */

static LLVMContextRef new_context(rxj_context *c) {
    LLVMContextRef llvm = rxj_new_llvm_context(c);
    LLVMContextSetDiscardValueNames(llvm, true);
    return llvm;
}

static void work(rxj_context *c, void *data) {
    job *shared = data;
    LLVMContextRef llvm = new_context(c);
    LLVMTargetMachineRef target = rxj_host_target(c, shared->cpu);
    while (compile_next_piece(c, shared, llvm, target))
        rxj_resume_or_throw(c, rxj_pause_compile(), NULL);
}

static void *run_worker(void *data) {
    worker *self = data;
    sched_setaffinity(0, sizeof self->shared->cores, &self->shared->cores);
    self->status = rxj_protect_compile(&self->c, work, self->shared);
    if (self->status)
        self->shared->next = self->shared->count;
    return NULL;
}

/* Returns its error, once. */
static rxj_status join(worker *w) {
    if (!w->is_running)
        return NULL;
    unsigned paused = rxj_pause_compile();
    pthread_join(w->thread, NULL);
    w->is_running = false;
    return rxj_first_error(w->status, rxj_resume_compile(paused));
}

static void dismiss(void *data) {
    worker *w = data;
    w->shared->next = w->shared->count;
    rxj_status_release(join(w));
    rxj_context_clear(&w->c);
}

/* If no thread can be had, the others have more to do. */
static worker *start_workers(rxj_context *c, job *shared, size_t count) {
    worker *all = rxj_alloc(c, count, sizeof *all);
    for (worker *w = all; w < all + count; w++) {
        w->shared = shared;
        *rxj_defer(c, dismiss) = w;
        w->is_running = pthread_create(&w->thread, NULL, run_worker, w) == 0;
    }
    return all;
}

/* One thread gains nothing by pieces, unless an observer may want to stop it between two. */
rxj_objects rxj_compile_in_pieces(const rxj_pass_context *p, const rxj_generated *emitted) {
    rxj_context *c = p->c;
    LLVMModuleRef module = emitted->unit.host;
    size_t wanted = (size_t)p->config.compile_threads;
    rxj_cores cores = rxj_choose_cores(wanted);
    size_t threads = wanted ? wanted : cores.count;
    job *shared = divide(c, module, threads);
    rxj_objects objects = {0};
    if (shared->count == 1 || (threads == 1 && !p->config.progress)) {
        RXJ_PUSH(c, objects, compile(c, p->cpu, module, emitted->host_target));
        return objects;
    }
    shared->cpu = p->cpu;
    shared->cores = cores.set;
    shared->objects = rxj_alloc(c, shared->count, sizeof *shared->objects);
    shared->bitcode = write_bitcode(c, module);
    size_t worker_count = (threads < shared->count ? threads : shared->count) - 1;
    worker *workers = start_workers(c, shared, worker_count);

    symbols away = keep_piece(c, shared, module, AT_HOME);
    RXJ_EACH (function, away)
        LLVMDeleteFunction(function);
    shared->objects[AT_HOME] = compile(c, p->cpu, module, emitted->host_target);
    shared->done++;
    LLVMContextRef llvm = new_context(c);
    do
        rxj_tell_progress(p, "generating code", shared->done, shared->count);
    while (compile_next_piece(c, shared, llvm, emitted->host_target));

    for (size_t i = 0; i < worker_count; i++) {
        rxj_status status = join(&workers[i]);
        if (status)
            rxj_throw(c, status);
    }
    return (rxj_objects){shared->objects, shared->count};
}
