/* A library's functions for tvm-ffi. Each hands its call to the runtime, through the port. */
#include "codegen/host/ffi.h"

#include "codegen/emitter.h"
#include "runtime/ffi/port.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

typedef struct candidate {
    const char *file;
    int flags;
} candidate;

typedef RXJ_VEC(candidate) candidates;

static const char no_runtime[] =
    "this library needs librelaxjit_runtime.so, of the release that built it or a later one: put "
    "that beside it or on LD_LIBRARY_PATH, or import relaxjit first";

/* A wheel's libraries have no version in their names. */
static void add_both_names(rxj_context *c, candidates *all, const char *stem, int flags) {
    RXJ_PUSH(c, *all, (candidate){rxj_format(c, "%s.so.0", stem), flags});
    RXJ_PUSH(c, *all, (candidate){rxj_format(c, "%s.so", stem), flags});
}

/* The compiler's library has the runtime too. One that is loaded already shares its workers. */
static candidates runtimes(rxj_context *c, const char *folder) {
    candidates all = {0};
    add_both_names(c, &all, "librelaxjit", RTLD_NOW | RTLD_NOLOAD);
    add_both_names(c, &all, "librelaxjit_runtime", RTLD_NOW);
    add_both_names(c, &all, "$ORIGIN/librelaxjit_runtime", RTLD_NOW);
    if (folder)
        add_both_names(c, &all, rxj_format(c, "%s/librelaxjit_runtime", folder), RTLD_NOW);
    return all;
}

/* Where this code was loaded from, or NULL. */
static const char *own_folder(rxj_context *c) {
    Dl_info info;
    char path[PATH_MAX];
    if (!dladdr(no_runtime, &info) || !realpath(info.dli_fname, path))
        return NULL;
    return rxj_copy_text(c, path, (size_t)(strrchr(path, '/') - path));
}

/* After the prefix, tvm-ffi would take these for data or for documentation. */
static bool is_reserved(const char *name) {
    return rxj_is_one_of(name, "_library_ctx _library_bin") ||
           rxj_starts_with(name, "_metadata_") || rxj_starts_with(name, "_doc_");
}

static LLVMValueRef add_port(rxj_emitter *e, const char *library) {
    size_t words = sizeof(struct rxj_tvm_ffi_port) / sizeof(void *);
    rxj_values members = {0};
    RXJ_PUSH(e->c, members, LLVMGetNamedGlobal(e->module, library));
    while (members.count < words)
        RXJ_PUSH(e->c, members, LLVMConstNull(e->ptr));
    LLVMValueRef port = LLVMAddGlobal(e->module, LLVMArrayType2(e->ptr, words), "relaxjit.port");
    LLVMSetInitializer(port, LLVMConstArray2(e->ptr, members.at, words));
    LLVMSetLinkage(port, LLVMInternalLinkage);
    return port;
}

static LLVMValueRef call_address(rxj_emitter *e, LLVMValueRef address, LLVMTypeRef result,
                                 rxj_values args) {
    LLVMTypeRef *types = (LLVMTypeRef *)rxj_alloc(e->c, args.count, sizeof *types);
    for (size_t i = 0; i < args.count; i++)
        types[i] = LLVMTypeOf(args.at[i]);
    return LLVMBuildCall2(e->b, LLVMFunctionType(result, types, (unsigned)args.count, false),
                          address, args.at, (unsigned)args.count, "");
}

/* A null `file` is the whole process. */
static LLVMValueRef look_up(rxj_emitter *e, LLVMValueRef file, const char *name) {
    return rxj_call_extern(e, "dlsym", e->ptr, RXJ_VALUES(file, rxj_global_text(e, name)));
}

static void return_unless_null(rxj_emitter *e, LLVMValueRef address) {
    LLVMBasicBlockRef otherwise = rxj_begin_if(e, LLVMBuildIsNotNull(e->b, address, ""), "found");
    LLVMBuildRet(e->b, address);
    rxj_position_at(e, otherwise);
}

static LLVMValueRef atomically(LLVMValueRef access, LLVMAtomicOrdering ordering) {
    LLVMSetOrdering(access, ordering);
    return access;
}

/* Gives rxj_tvm_ffi_call, or null. It does not name dlopen, of which a static link would warn. */
static LLVMValueRef emit_finder(rxj_emitter *e, LLVMValueRef port, candidates files) {
    LLVMValueRef null = LLVMConstNull(e->ptr);
    rxj_begin_function(e, "relaxjit.find_runtime", e->ptr, NULL, 0);
    LLVMValueRef slot = rxj_address(e, port, offsetof(struct rxj_tvm_ffi_port, call));
    return_unless_null(
        e, atomically(LLVMBuildLoad2(e->b, e->ptr, slot, ""), LLVMAtomicOrderingAcquire));
    LLVMValueRef open = look_up(e, null, "dlopen");
    RXJ_EACH (each, files) {
        LLVMValueRef file = call_address(
            e, open, e->ptr, RXJ_VALUES(rxj_global_text(e, each.file), rxj_i32(e, each.flags)));
        LLVMBasicBlockRef next = rxj_begin_if(e, LLVMBuildIsNotNull(e->b, file, ""), "opened");
        LLVMValueRef call = look_up(e, file, RXJ_FFI_CALL_SYMBOL);
        atomically(LLVMBuildStore(e->b, call, slot), LLVMAtomicOrderingRelease);
        return_unless_null(e, call);
        rxj_fall_through(e, next);
    }
    LLVMBuildRet(e->b, null);
    return e->function;
}

static void emit_refusal(rxj_emitter *e) {
    LLVMValueRef raise = look_up(e, LLVMConstNull(e->ptr), "TVMFFIErrorSetRaisedFromCStr");
    LLVMBasicBlockRef after = rxj_begin_if(e, LLVMBuildIsNotNull(e->b, raise, ""), "raise");
    call_address(e, raise, e->none,
                 RXJ_VALUES(rxj_global_text(e, "RuntimeError"), rxj_global_text(e, no_runtime)));
    rxj_fall_through(e, after);
    LLVMBuildRet(e->b, rxj_i32(e, -1));
}

/* Takes an entry's number, and then what tvm-ffi gave. */
static LLVMValueRef emit_forwarder(rxj_emitter *e, LLVMValueRef port, LLVMValueRef finder) {
    rxj_begin_function(e, "relaxjit.forward", e->i32,
                       (LLVMTypeRef[]){e->i64, e->ptr, e->i32, e->ptr}, 4);
    LLVMValueRef call = rxj_call_function(e, finder, (rxj_values){0}), args[5] = {port};
    LLVMGetParams(e->function, args + 1);
    LLVMBasicBlockRef absent = rxj_begin_if(e, LLVMBuildIsNotNull(e->b, call, ""), "found");
    LLVMBuildRet(e->b, call_address(e, call, e->i32, (rxj_values){args, RXJ_COUNT(args), 0}));
    rxj_position_at(e, absent);
    emit_refusal(e);
    return e->function;
}

static void emit_destructor(rxj_emitter *e, LLVMValueRef port) {
    enum { LAST = 65535 };
    rxj_begin_function(e, "relaxjit.close_port", e->none, NULL, 0);
    LLVMValueRef close = rxj_load_member(e, e->ptr, port, offsetof(struct rxj_tvm_ffi_port, close));
    LLVMBasicBlockRef after = rxj_begin_if(e, LLVMBuildIsNotNull(e->b, close, ""), "used");
    call_address(e, close, e->none, RXJ_VALUES(port));
    rxj_fall_through(e, after);
    LLVMBuildRetVoid(e->b);
    LLVMValueRef row = LLVMConstStructInContext(
        e->unit->llvm, (LLVMValueRef[]){rxj_i32(e, LAST), e->function, LLVMConstNull(e->ptr)}, 3,
        false);
    LLVMValueRef rows = LLVMConstArray2(LLVMTypeOf(row), &row, 1);
    LLVMValueRef table = LLVMAddGlobal(e->module, LLVMTypeOf(rows), "llvm.global_dtors");
    LLVMSetInitializer(table, rows);
    LLVMSetLinkage(table, LLVMAppendingLinkage);
}

/* The symbols are weak, so that several objects can be linked into one program. */
void rxj_emit_tvm_ffi(rxj_unit *unit, const char *library, rxj_names entries, bool runs_here) {
    rxj_emitter e = rxj_new_emitter(unit, unit->host, "");
    LLVMValueRef port = add_port(&e, library);
    LLVMValueRef finder = emit_finder(&e, port, runtimes(e.c, runs_here ? own_folder(e.c) : NULL));
    LLVMValueRef forward = emit_forwarder(&e, port, finder);
    emit_destructor(&e, port);
    for (size_t i = 0; i < entries.count; i++) {
        const char *symbol = rxj_format(e.c, RXJ_FFI_PREFIX "%s", entries.at[i]);
        if (is_reserved(entries.at[i]) || LLVMGetNamedFunction(e.module, symbol))
            continue;
        rxj_begin_function(&e, symbol, e.i32, (LLVMTypeRef[]){e.ptr, e.ptr, e.i32, e.ptr}, 4);
        LLVMSetLinkage(e.function, LLVMWeakAnyLinkage);
        LLVMValueRef args[4];
        LLVMGetParams(e.function, args);
        args[0] = rxj_i64(&e, (int64_t)i);
        LLVMBuildRet(e.b, rxj_call_function(&e, forward, (rxj_values){args, RXJ_COUNT(args), 0}));
    }
}
