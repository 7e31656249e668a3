/* Functions, their bindings and their branches. */
#include "codegen/host/host.h"
#include "planner/pass.h"
#include "planner/plan.h"

typedef struct function_emitter {
    rxj_host h;
    rxj_roots *dying; /* by step */
    size_t step;
} function_emitter;

const char *rxj_symbol_of(rxj_context *c, rxj_func *func) {
    return rxj_format(c, "relax.%s", func->name);
}

rxj_func *rxj_bind_step_of(rxj_context *c, const rxj_program *program, rxj_func *entry) {
    rxj_expr *name = rxj_attr(entry->attrs, RXJ_BIND_ATTR);
    rxj_func *bind =
        name && name->kind == RXJ_STRING ? rxj_find(&program->funcs_by_name, name->text) : NULL;
    if (name && (!bind || bind->result_type->kind != RXJ_TUPLE_TYPE ||
                 !rxj_attr_is_true(bind->attrs, RXJ_IS_BIND_ATTR)))
        rxj_fail(c, entry->loc, "%s must name a bind step, which returns a tuple", RXJ_BIND_ATTR);
    return bind;
}

/* Releasing an empty slot does nothing, so a branch repeats what either of its arms released. */
static void release_dead(function_emitter *f, size_t first_step) {
    rxj_emitter *e = &f->h.e;
    for (size_t step = first_step; step <= f->step; step++) {
        RXJ_EACH (root, f->dying[step]) {
            const size_t *slot = rxj_get(&f->h.slot_of, root->var);
            if (slot && (step == f->step || root->first < first_step))
                rxj_release_values(e, rxj_address(e, f->h.slots, *slot * sizeof(rxj_value)), 1);
        }
    }
}

static void emit_bindings(function_emitter *f, rxj_bindings bindings);

/* What the arm learns about symbols ends with it. */
static void emit_arm(function_emitter *f, rxj_binding *branch, rxj_body arm,
                     LLVMBasicBlockRef after) {
    rxj_host *h = &f->h;
    size_t mark = h->symbols.count;
    rxj_map limits = h->e.limits;
    h->e.limits = rxj_copy_map(h->c, &limits);
    emit_bindings(f, arm.bindings);
    h->binding = branch;
    rxj_store_value(h, rxj_hold(h, arm.result), rxj_slot(h));
    LLVMBuildBr(h->e.b, after);
    while (h->symbols.count > mark)
        rxj_put(h->c, &h->e.values, h->symbols.at[--h->symbols.count], NULL);
    h->e.limits = limits;
}

static rxj_held *emit_branch(function_emitter *f, rxj_binding *branch) {
    rxj_emitter *e = &f->h.e;
    LLVMBasicBlockRef otherwise = rxj_begin_if(e, rxj_emit_condition(&f->h, branch->value), "then");
    LLVMBasicBlockRef after = rxj_new_block(e, "merge");
    emit_arm(f, branch, branch->arms[0], after);
    rxj_position_at(e, otherwise);
    emit_arm(f, branch, branch->arms[1], after);
    rxj_position_at(e, after);
    return rxj_boxed(&f->h, rxj_slot(&f->h));
}

static void emit_bindings(function_emitter *f, rxj_bindings bindings) {
    rxj_host *h = &f->h;
    RXJ_EACH (binding, bindings) {
        size_t first_step = f->step;
        h->binding = binding;
        h->e.binding_loc = binding->loc;
        rxj_pattern bound = {binding->kind == RXJ_BRANCH ? emit_branch(f, binding)
                                                         : rxj_hold(h, binding->value),
                             binding->var->type, .var = binding->var};
        /* Later passes trusted the variable's type, so it is checked unless it is proved. */
        bound.what = rxj_format(h->c, "%s: %s", rxj_here(h), binding->var->name);
        rxj_match(h, &bound, 1);
        rxj_put(h->c, &h->held, binding->var, bound.value);
        release_dead(f, first_step);
        f->step++;
    }
}

static void receive_arguments(rxj_host *h, rxj_func *func) {
    rxj_emitter *e = &h->e;
    size_t count = func->params.count;
    LLVMValueRef args = LLVMGetParam(e->function, 1), given = LLVMGetParam(e->function, 2),
                 wanted = rxj_i64(e, (int64_t)count);
    rxj_require(e, LLVMBuildICmp(e->b, LLVMIntEQ, given, wanted, ""), e->name,
                "expected {} arguments, found {}", wanted, given);
    rxj_pattern *patterns = rxj_alloc(h->c, count, sizeof *patterns);
    for (size_t i = 0; i < count; i++) {
        rxj_var *param = func->params.at[i];
        patterns[i] =
            (rxj_pattern){rxj_boxed(h, rxj_address(e, args, i * sizeof(rxj_value))), param->type,
                          rxj_format(h->c, "%s: %s", e->name, param->name), param};
    }
    rxj_match(h, patterns, count);
    for (size_t i = 0; i < count; i++)
        rxj_put(h->c, &h->held, func->params.at[i], patterns[i].value);
}

static void emit_return(rxj_host *h, int64_t status) {
    if (h->slot_count)
        rxj_release_values(&h->e, h->slots, h->slot_count);
    LLVMBuildRet(h->e.b, rxj_i32(&h->e, status));
}

/* Their number is known only now. */
static void allocate_slots(rxj_host *h, LLVMBasicBlockRef body) {
    rxj_emitter *e = &h->e;
    int64_t bytes = (int64_t)(h->slot_count * sizeof(rxj_value));
    LLVMValueRef slots = rxj_stack_bytes(e, bytes, "slots");
    LLVMReplaceAllUsesWith(h->slots, slots);
    LLVMInstructionEraseFromParent(h->slots);
    LLVMPositionBuilderAtEnd(e->b, LLVMGetEntryBasicBlock(e->function));
    if (bytes)
        LLVMBuildMemSet(e->b, slots, LLVMConstNull(LLVMInt8TypeInContext(e->unit->llvm)),
                        rxj_i64(e, bytes), 8);
    LLVMBuildBr(e->b, body);
}

static void begin_native(rxj_emitter *e, const char *symbol, bool is_exported) {
    LLVMTypeRef params[] = {e->ptr, e->ptr, e->i64, e->ptr};
    rxj_begin_function(e, symbol, e->i32, params, RXJ_COUNT(params));
    /* It runs once through, so optimising it would cost more than it could save. */
    rxj_leave_unoptimised(e->function);
    if (is_exported)
        LLVMSetLinkage(e->function, LLVMExternalLinkage);
    e->env = LLVMGetParam(e->function, 0);
}

static void emit_loop(rxj_host h, LLVMValueRef turn, rxj_func *func, bool is_exported) {
    rxj_emitter *e = &h.e;
    begin_native(e, rxj_symbol_of(h.c, func), is_exported);
    LLVMBasicBlockRef body = rxj_new_block(e, "body");
    e->failed = rxj_new_block(e, "failed");
    rxj_position_at(e, body);
    rxj_emit_loop(&h, turn);
    rxj_position_at(e, e->failed);
    emit_return(&h, 1);
    LLVMPositionBuilderAtEnd(e->b, LLVMGetEntryBasicBlock(e->function));
    LLVMBuildBr(e->b, body);
}

static void emit_function(rxj_host h, const rxj_liveness *liveness) {
    rxj_func *func = liveness->func;
    function_emitter f = {h, rxj_alloc(h.c, liveness->step_count + 1, sizeof(rxj_roots))};
    rxj_emitter *e = &f.h.e;
    f.h.liveness = liveness;
    RXJ_EACH (root, liveness->roots)
        RXJ_PUSH(h.c, f.dying[root->last], root);
    bool is_bind = rxj_attr_is_true(func->attrs, RXJ_IS_BIND_ATTR);
    e->name = is_bind ? "binding the weights" : func->name;
    bool is_loop = rxj_find_tail_calls(&f.h, func), is_exported = !func->is_private || is_bind;
    begin_native(e, is_loop ? rxj_format(h.c, "turn.%s", func->name) : rxj_symbol_of(h.c, func),
                 is_exported && !is_loop);
    LLVMValueRef native = e->function;
    f.h.done = rxj_new_block(e, "done");
    f.h.slots = rxj_stack_bytes(e, 0, "");
    LLVMBasicBlockRef body = rxj_new_block(e, "body");
    e->failed = rxj_new_block(e, "failed");
    rxj_position_at(e, body);

    if (!liveness->is_called && !is_bind)
        rxj_find_result_storages(&f.h, func);
    receive_arguments(&f.h, func);
    emit_bindings(&f, func->body.bindings);
    f.h.binding = NULL;
    e->binding_loc = 0;
    rxj_store_value(&f.h, rxj_hold(&f.h, func->body.result), LLVMGetParam(e->function, 3));
    rxj_fall_through(e, f.h.done);
    emit_return(&f.h, 0);
    rxj_position_at(e, e->failed);
    emit_return(&f.h, 1);
    allocate_slots(&f.h, body);
    rxj_split_long_function(e);
    if (is_loop)
        emit_loop(h, native, func, is_exported);
}

static void release_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

static LLVMBuilderRef new_builder(rxj_unit *unit) {
    void **held = rxj_defer(unit->c, release_builder);
    return *held = LLVMCreateBuilderInContext(unit->llvm);
}

void rxj_emit_program(rxj_unit *unit) {
    rxj_context *c = unit->c;
    unit->builder = new_builder(unit);
    unit->entry_builder = new_builder(unit);
    unit->arena_bytes = rxj_arena_bytes(c, unit->program);

    if (unit->device)
        rxj_emit_cuda_support(unit);
    rxj_analysis *analysis = rxj_analyse(c, unit->program);
    rxj_host fresh = {rxj_new_emitter(unit, unit->host, ""), c, analysis};
    fresh.wanted = rxj_alloc(c, 1, sizeof *fresh.wanted);
    RXJ_EACH (func, unit->program->funcs) {
        rxj_func *bind = rxj_bind_step_of(c, unit->program, func);
        if (!func->is_private)
            rxj_native_of(&fresh, func);
        if (!func->is_private && bind)
            rxj_native_of(&fresh, bind);
    }
    for (size_t i = 0; i < fresh.wanted->count; i++)
        emit_function(fresh, rxj_liveness_of(analysis, fresh.wanted->at[i]));
    rxj_binding *largest = unit->largest_in_arena.binding;
    if (largest)
        RXJ_PUSH(c, unit->fault_messages,
                 rxj_format(c, "%s: %s" RXJ_LARGEST_IN_ARENA, rxj_where(c, largest->loc),
                            largest->var->name));
}
