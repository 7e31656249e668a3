#include "codegen/host/library.h"

#include "codegen/emitter.h"

static const char imports_symbol[] = "relaxjit.imports";

static const char *name_of(rxj_context *c, LLVMValueRef value) {
    size_t size = 0;
    const char *name = LLVMGetValueName2(value, &size);
    return rxj_copy_text(c, name, size);
}

static LLVMValueRef add_global(rxj_unit *unit, const char *name, LLVMValueRef value) {
    LLVMValueRef global = LLVMAddGlobal(unit->host, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMSetGlobalConstant(global, true);
    return global;
}

static LLVMValueRef add_table(const rxj_emitter *e, const char *name, rxj_values pointers) {
    return add_global(e->unit, name, LLVMConstArray2(e->ptr, pointers.at, pointers.count));
}

static rxj_values parameters_of(const rxj_emitter *e) {
    rxj_values values = {0};
    for (unsigned i = 0; i < LLVMCountParams(e->function); i++)
        RXJ_PUSH(e->c, values, LLVMGetParam(e->function, i));
    return values;
}

static void forward(rxj_emitter *e, const char *name, LLVMValueRef slot) {
    rxj_begin_function(e, name, NULL, NULL, 0);
    LLVMTypeRef type = LLVMGlobalGetValueType(e->function);
    rxj_values args = parameters_of(e);
    LLVMValueRef result = LLVMBuildCall2(e->b, type, LLVMBuildLoad2(e->b, e->ptr, slot, ""),
                                         args.at, (unsigned)args.count, "");
    LLVMSetTailCall(result, true);
    LLVMBuildRet(e->b, LLVMTypeOf(result) == e->none ? NULL : result);
}

rxj_names rxj_emit_imports(rxj_unit *unit) {
    rxj_emitter e = rxj_new_emitter(unit, unit->host, "");
    LLVMAddFunction(unit->host, "rxj_rt_call",
                    LLVMFunctionType(e.ptr,
                                     (LLVMTypeRef[]){e.ptr, e.ptr, e.i64, e.ptr, e.ptr, e.i64}, 6,
                                     false));
    rxj_names names = {0};
    for (LLVMValueRef f = LLVMGetFirstFunction(unit->host); f; f = LLVMGetNextFunction(f)) {
        const char *name = name_of(e.c, f);
        if (!LLVMIsDeclaration(f))
            LLVMSetLinkage(f, LLVMInternalLinkage);
        else if (rxj_starts_with(name, "rxj_rt_") || rxj_starts_with(name, "cuda"))
            RXJ_PUSH(e.c, names, name);
    }
    LLVMValueRef slots =
        add_global(unit, imports_symbol, LLVMConstNull(LLVMArrayType2(e.ptr, names.count)));
    LLVMSetGlobalConstant(slots, false);
    for (size_t i = 0; i < names.count; i++) {
        LLVMValueRef index = rxj_i64(&e, (int64_t)i);
        forward(&e, names.at[i], LLVMConstGEP2(e.ptr, slots, &index, 1));
    }
    return names;
}

static LLVMValueRef add_struct(const rxj_emitter *e, const char *name, rxj_values members) {
    return add_global(
        e->unit, name,
        LLVMConstStructInContext(e->unit->llvm, members.at, (unsigned)members.count, false));
}

static LLVMValueRef emit_store(rxj_emitter *e, const rxj_pack_site *store) {
    LLVMValueRef null = LLVMConstNull(e->ptr);
    if (!store)
        return null;
    return add_struct(e, "relaxjit.store",
                      store->file
                          ? RXJ_VALUES(rxj_global_text(e, store->file),
                                       rxj_global_text(e, store->identity), null, rxj_i64(e, 0))
                          : RXJ_VALUES(null, null,
                                       rxj_global_data(e, "pack", store->bytes, (size_t)store->size,
                                                       RXJ_ALIGNMENT),
                                       rxj_i64(e, store->size)));
}

static LLVMValueRef emit_offsets(const rxj_emitter *e, const rxj_library_contents *contents) {
    rxj_values words = {0};
    RXJ_PUSH(e->c, words, rxj_i64(e, (int64_t)contents->constant_offsets.count));
    RXJ_EACH (offset, contents->constant_offsets)
        RXJ_PUSH(e->c, words, rxj_i64(e, offset));
    return add_global(e->unit, "relaxjit.offsets", LLVMConstArray2(e->i64, words.at, words.count));
}

static LLVMValueRef emit_descriptor(rxj_emitter *e, LLVMValueRef store,
                                    const rxj_library_contents *contents) {
    rxj_values functions = {0}, constants = {0};
    RXJ_EACH (name, contents->functions)
        RXJ_PUSH(e->c, functions, LLVMGetNamedFunction(e->module, name));
    RXJ_EACH (constant, contents->constants)
        RXJ_PUSH(e->c, constants,
                 rxj_global_data(e, "constant", constant->data, (size_t)rxj_tensor_bytes(constant),
                                 RXJ_ALIGNMENT));
    rxj_values members = RXJ_VALUES(
        LLVMConstStringInContext2(e->unit->llvm, RXJ_MAGIC, strlen(RXJ_MAGIC), true),
        rxj_i64(e, RXJ_ABI_VERSION),
        rxj_global_data(e, "manifest", contents->manifest.at, contents->manifest.count, 1),
        add_table(e, "relaxjit.functions", functions),
        add_table(e, "relaxjit.constants", constants),
        LLVMGetNamedGlobal(e->module, imports_symbol),
        contents->better ? emit_descriptor(e, store, contents->better) : LLVMConstNull(e->ptr),
        store, emit_offsets(e, contents));
    return add_struct(e, "relaxjit.level", members);
}

/* LLVM would rename the newcomer. What is there is a private text, or a function of libm. */
static const char *claim(rxj_unit *unit, const char *prefix, const char *name) {
    const char *symbol = rxj_format(unit->c, "%s%s", prefix, name);
    LLVMValueRef text = LLVMGetNamedGlobal(unit->host, symbol);
    if (LLVMGetNamedFunction(unit->host, symbol) ||
        (text && LLVMGetLinkage(text) != LLVMPrivateLinkage))
        rxj_throw(unit->c, rxj_error(RXJ_ERROR_ARGUMENT,
                                     "the symbol %s would stand for two things; rename the "
                                     "function, or choose another prefix",
                                     symbol));
    if (text)
        LLVMSetValueName2(text, "", 0);
    return symbol;
}

void rxj_emit_library(rxj_unit *unit, const char *prefix, const rxj_library_contents *contents) {
    rxj_emitter e = rxj_new_emitter(unit, unit->host, "");
    LLVMValueRef library = emit_descriptor(&e, emit_store(&e, contents->store), contents);
    const char *symbol = claim(unit, prefix, "library");
    LLVMSetValueName2(library, symbol, strlen(symbol));
    LLVMSetLinkage(library, LLVMExternalLinkage);
    for (size_t i = 0; i < contents->entries.count; i++) {
        rxj_begin_function(&e, claim(unit, prefix, contents->entries.at[i]), e.ptr,
                           (LLVMTypeRef[]){e.ptr, e.ptr, e.i64, e.ptr}, 4);
        LLVMSetLinkage(e.function, LLVMExternalLinkage);
        rxj_values args = parameters_of(&e);
        RXJ_PUSH(e.c, args, library);
        RXJ_PUSH(e.c, args, rxj_i64(&e, (int64_t)i));
        LLVMBuildRet(e.b, rxj_call_extern(&e, "rxj_rt_call", e.ptr, args));
    }
}
