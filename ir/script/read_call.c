/* Reads Relax's calls, and the forms that look like calls. */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/script/reader.h"

static const char type_keywords[] = "out_ty out_sinfo ty_args sinfo_args type_args";

/* ---- Operands ---- */

static rxj_expr *read_operand(rxj_reader *r, rxj_syntax *node) {
    return rxj_as_operand(r, rxj_read_value(r, node));
}

static rxj_expr *read_dtype_operand(rxj_reader *r, rxj_syntax *node) {
    return rxj_text_node(r->c, RXJ_DTYPE, rxj_dtype_text(r->c, rxj_read_dtype(r, node)));
}

/* The values that are not calls. NULL for any other. */
static rxj_expr *read_leaf(rxj_reader *r, rxj_syntax *call, const char *path) {
    rxj_syntax *args[2];
    if (rxj_is(path, "R.const"))
        return rxj_read_const(r, call);
    if (rxj_is(path, "R.tuple"))
        return rxj_read_value(r,
                              &(rxj_syntax){RXJ_PY_TUPLE, .loc = call->loc, .items = call->items});
    if (rxj_is(path, "R.TupleGetItem")) {
        rxj_sort_arguments(r, call, "tuple_value index", args);
        return rxj_item(r->c, read_operand(r, args[0]), rxj_read_integer(r, args[1]));
    }
    if (!rxj_is_one_of(path, "R.shape R.ShapeExpr R.prim_value R.str R.dtype R.ExternFunc"))
        return NULL;
    rxj_sort_arguments(r, call, "value", args);
    if (rxj_is_one_of(path, "R.shape R.ShapeExpr"))
        return rxj_shape(r->c, rxj_read_dims(r, args[0]));
    if (rxj_is(path, "R.dtype"))
        return read_dtype_operand(r, args[0]);
    if (rxj_is(path, "R.prim_value"))
        return read_operand(r, args[0]);
    return rxj_text_node(r->c, rxj_is(path, "R.str") ? RXJ_STRING : RXJ_EXTERN,
                         rxj_read_string(r, args[0]));
}

/* Typed modules write a shape as a list, a dtype as a string, and one argument without its tuple.
 */
static rxj_expr *read_parameter(rxj_reader *r, const char *parameter, rxj_syntax *node) {
    rxj_syntax *expanded = rxj_expand(r, node);
    if (rxj_parameter_is(parameter, "shape") && rxj_is_sequence(expanded))
        return rxj_at(r->c, node->loc, rxj_shape(r->c, rxj_read_dims(r, expanded)));
    if (rxj_parameter_is(parameter, "dtype") && expanded->kind == RXJ_PY_STRING)
        return read_dtype_operand(r, node);
    rxj_expr *e = read_operand(r, node);
    if (e->kind == RXJ_NULL)
        return rxj_tuple(r->c, RXJ_NO_EXPRS);
    if (e->kind == RXJ_FIELDS && e->args.count && rxj_parameter_is(parameter, "shape"))
        return rxj_shape(r->c, e->args);
    if (e->kind == RXJ_LIST)
        return rxj_tuple(r->c, e->args);
    if (e->kind == RXJ_EXTERN && rxj_parameter_is(parameter, "func"))
        return rxj_at(r->c, e->loc, rxj_text_node(r->c, RXJ_STRING, e->text));
    bool needs_tuple =
        rxj_parameter_is(parameter, "args") && rxj_type_of(r->c, NULL, e)->kind != RXJ_TUPLE_TYPE;
    return needs_tuple ? rxj_tuple(r->c, RXJ_EXPRS(e)) : e;
}

static rxj_expr *default_of(rxj_reader *r, rxj_syntax *call, const char *parameter) {
    const char *value = parameter + strcspn(parameter, "= ");
    if (*value++ != '=')
        rxj_fail(r->c, call->loc, "the argument '%.*s' is missing", (int)strcspn(parameter, "| "),
                 parameter);
    if (*value == '0')
        return rxj_int(r->c, 0);
    return *value == '('
               ? rxj_tuple(r->c, RXJ_NO_EXPRS)
               : rxj_text_node(r->c, RXJ_STRING, rxj_copy_text(r->c, value, strcspn(value, " ")));
}

/* ---- Operators ---- */

typedef struct call_reader {
    rxj_reader *r;
    rxj_syntax *call;
    rxj_syntaxes left; /* the arguments that are not read yet; NULL where they are */
    rxj_exprs args;
    rxj_call_info *info;
} call_reader;

/* Under another of its spellings: the parser has refused the same one. */
static _Noreturn void refuse_repeated(rxj_reader *r, rxj_syntax *keyword) {
    rxj_fail(r->c, keyword->loc, "the argument '%s' is repeated", keyword->text);
}

static rxj_syntax *take_keyword(call_reader *k, const char *parameter) {
    rxj_syntax *found = NULL;
    for (size_t i = 0; i < k->left.count; i++) {
        rxj_syntax *item = k->left.at[i];
        if (!item || item->kind != RXJ_PY_KEYWORD || !rxj_parameter_is(parameter, item->text))
            continue;
        if (found)
            refuse_repeated(k->r, item);
        found = item->head;
        k->left.at[i] = NULL;
    }
    return found;
}

/* The keyword argument for `parameter`, or else the next positional one. */
static rxj_syntax *take(call_reader *k, const char *parameter) {
    rxj_syntax *found = take_keyword(k, parameter);
    for (size_t i = 0; !found && i < k->left.count; i++) {
        if (k->left.at[i] && k->left.at[i]->kind != RXJ_PY_KEYWORD) {
            found = k->left.at[i];
            k->left.at[i] = NULL;
        }
    }
    return found;
}

static void read_operands(call_reader *k) {
    rxj_reader *r = k->r;
    const char *at = rxj_op_info_of(k->info->op)->parameters;
    for (; *at && *at != '*'; at += strcspn(at, " "), at += *at == ' ') {
        rxj_syntax *node = take(k, at);
        RXJ_PUSH(r->c, k->args, node ? read_parameter(r, at, node) : default_of(r, k->call, at));
    }
    for (size_t i = 0; *at == '*' && i < k->left.count; i++) {
        if (k->left.at[i] && k->left.at[i]->kind != RXJ_PY_KEYWORD) {
            RXJ_PUSH(r->c, k->args, read_operand(r, k->left.at[i]));
            k->left.at[i] = NULL;
        }
    }
}

static void read_output_types(call_reader *k) {
    rxj_reader *r = k->r;
    rxj_syntax *node = take(k, "out_ty|out_sinfo");
    if (!node)
        rxj_fail(r->c, k->call->loc, "the argument 'out_ty' is missing");
    rxj_syntaxes items = rxj_items_of(r, node);
    rxj_types types = {0};
    RXJ_EACH (item, items)
        RXJ_PUSH(r->c, types, rxj_read_exact_type(r, item));
    RXJ_PUSH(r->c, k->info->type_args,
             types.count == 1 ? types.at[0] : rxj_tuple_type(r->c, types));
}

/* Passes 2023's `tir_vars` as ordinary arguments, and notes that the kernel must take them so. */
static void read_tir_vars(call_reader *k) {
    rxj_reader *r = k->r;
    rxj_syntax *node = take(k, "tir_vars");
    if (!node || rxj_is(node->text, "None"))
        return;
    rxj_type *shape = rxj_type_of(r->c, NULL, read_parameter(r, "shape", node));
    rxj_expr *callee = k->args.at[0];
    rxj_global *global =
        callee->kind == RXJ_GLOBAL ? rxj_find(&r->file->globals, callee->text) : NULL;
    if (!shape->has_dims || !global || !global->is_kernel || k->args.at[1]->kind != RXJ_FIELDS)
        rxj_fail(r->c, node->loc,
                 "tir_vars needs R.shape([...]), a prim func and a tuple of inputs");
    rxj_exprs inputs = k->args.at[1]->args;
    global->moved_scalars = shape->dims.count;
    global->moved_past = inputs.count;
    RXJ_EACH (dim, shape->dims)
        RXJ_PUSH(r->c, inputs, dim);
    k->args.at[1] = rxj_tuple(r->c, inputs);
}

static void read_call_tir(call_reader *k) {
    rxj_reader *r = k->r;
    rxj_syntax *indices =
        k->info->op == RXJ_OP_CALL_TIR_INPLACE ? take(k, "inplace_indices") : NULL;
    if (indices) {
        struct rxj_syntax list = {RXJ_PY_LIST, .loc = indices->loc,
                                  .items = rxj_items_of(r, indices)};
        k->info->attrs = rxj_with_attr(r->c, NULL, "inplace_indices", rxj_read_attr(r, &list));
    }
    read_output_types(k);
    read_tir_vars(k);
}

static void read_keywords(call_reader *k) {
    rxj_reader *r = k->r;
    rxj_op op = k->info->op;
    bool takes_types = rxj_op_is(op, RXJ_TAKES_TYPES);
    bool has_types = false;
    rxj_exprs pairs = {0};
    RXJ_EACH (item, k->left) {
        if (item && item->kind != RXJ_PY_KEYWORD)
            rxj_fail(r->c, item->loc, "%s takes no more arguments", k->info->name);
        if (item && !rxj_is_one_of(item->text, type_keywords)) {
            RXJ_PUSH(r->scratch, pairs,
                     rxj_text_node(r->c, RXJ_STRING, rxj_format(r->c, "%s", item->text)));
            RXJ_PUSH(r->scratch, pairs, read_operand(r, item->head));
        } else if (item && takes_types && !rxj_is(item->head->text, "None")) {
            if (has_types)
                refuse_repeated(r, item);
            has_types = true;
            rxj_syntaxes types = rxj_items_of(r, item->head);
            RXJ_EACH (type, types)
                RXJ_PUSH(r->c, k->info->type_args, rxj_read_type(r, type));
        }
    }
    k->info->attrs = rxj_add_entries(r, k->info->attrs, pairs);
}

/* A name in a string is a prim func's if the module has one, and else a packed function's, which
 * R.call_tir took until R.call_dps_packed was added. */
static void resolve_named_callee(call_reader *k) {
    rxj_expr *callee = k->args.at[0];
    if (callee->kind != RXJ_STRING)
        return;
    bool is_kernel = rxj_find(&k->r->file->program->kernels_by_name, callee->text) != NULL;
    if (is_kernel)
        k->args.at[0] =
            rxj_at(k->r->c, callee->loc, rxj_text_node(k->r->c, RXJ_GLOBAL, callee->text));
    k->info->op = is_kernel ? RXJ_OP_CALL_TIR : RXJ_OP_CALL_DPS_PACKED;
    k->info->name = rxj_op_info_of(k->info->op)->name;
}

/* In a reshape, -1 stands for the size that is left over. */
static void resolve_leftover_dim(call_reader *k) {
    rxj_context *c = k->r->c;
    rxj_type *source = rxj_type_of(c, NULL, k->args.at[0]);
    rxj_expr *shape = k->args.at[1];
    for (size_t d = 0; source->has_dims && shape->kind == RXJ_DIMS && d < shape->args.count; d++) {
        if (!rxj_is_int(shape->args.at[d], -1))
            continue;
        rxj_exprs dims = rxj_copy_exprs(c, shape->args);
        dims.at[d] = rxj_int(c, 1);
        RXJ_EACH (dim, dims)
            if (rxj_is_int(dim, -1))
                rxj_fail(c, k->call->loc, "only one dimension of a reshape can be -1");
        dims.at[d] = rxj_simplify_index(
            c, rxj_binary(c, RXJ_FLOOR_DIV, rxj_product(c, source->dims), rxj_product(c, dims)));
        k->args.at[1] = rxj_at(c, shape->loc, rxj_shape(c, dims));
        return;
    }
}

static void resolve_shorthand(call_reader *k) {
    switch (k->info->op) {
    case RXJ_OP_RESHAPE: resolve_leftover_dim(k); break;
    case RXJ_OP_CALL_TIR:
    case RXJ_OP_CALL_DPS_PACKED: resolve_named_callee(k); break;
    default: break;
    }
}

/* 2023's `R.vm.call_tir_dyn(f, (args..., R.shape(scalars)))` is a direct call. */
static void read_call_tir_dyn(call_reader *k) {
    rxj_syntax *args[2];
    rxj_sort_arguments(k->r, k->call, "func args", args);
    RXJ_PUSH(k->r->c, k->args, read_operand(k->r, args[0]));
    rxj_exprs given = read_parameter(k->r, "args", args[1])->args;
    RXJ_EACH (arg, given) {
        rxj_exprs spread = arg->kind == RXJ_DIMS ? arg->args : RXJ_EXPRS(arg);
        RXJ_EACH (part, spread)
            RXJ_PUSH(k->r->c, k->args, part);
    }
    k->left.count = 0;
}

rxj_expr *rxj_read_relax_call(rxj_reader *r, rxj_syntax *call, const char *path) {
    rxj_expr *leaf = read_leaf(r, call, path);
    if (leaf)
        return leaf;
    if (rxj_is(path, "R.match_cast"))
        rxj_fail(r->c, call->loc, "R.match_cast must be bound to a name in the function");
    bool is_dyn = rxj_is(path, "R.vm.call_tir_dyn"),
         is_operator = rxj_starts_with(path, "R.") && !is_dyn;
    call_reader k = {r, call, call->items};
    k.left.at =
        (rxj_syntax **)rxj_copy(r->scratch, (void *)k.left.at, k.left.count * sizeof(rxj_syntax *));
    k.info = RXJ_NEW(r->c, rxj_call_info, is_operator ? rxj_find_op(path) : RXJ_OP_CALL,
                     rxj_format(r->c, "%s", is_operator ? path : ""));
    if (is_dyn)
        read_call_tir_dyn(&k);
    else if (!is_operator)
        RXJ_PUSH(r->c, k.args, read_operand(r, call->head));
    if (!is_operator && rxj_is_number(k.args.at[0]->dtype))
        rxj_fail(r->c, call->loc, "a number cannot be called");
    read_operands(&k);
    resolve_shorthand(&k);
    if (k.info->op == RXJ_OP_CALL_TIR || k.info->op == RXJ_OP_CALL_TIR_INPLACE)
        read_call_tir(&k);
    if (k.info->op == RXJ_OP_CALL_DPS_PACKED)
        read_output_types(&k);
    read_keywords(&k);
    struct rxj_expr *e = rxj_node(r->c, RXJ_CALL, RXJ_VOID, k.args);
    e->call = k.info;
    e->loc = call->loc;
    if (k.info->op == RXJ_OP_CALL)
        RXJ_PUSH(r->scratch, r->file->direct_calls, e);
    return e;
}

static void rotate(void *items, size_t size, size_t count, size_t moved) {
    char last[sizeof(rxj_kernel_param)];
    for (size_t i = 0; i < moved; i++) {
        memcpy(last, (char *)items + (count - 1) * size, size);
        memmove((char *)items + size, items, (count - 1) * size);
        memcpy(items, last, size);
    }
}

void rxj_move_scalars_first(rxj_reader *r, rxj_global *global) {
    struct rxj_kernel *kernel = global->kernel;
    size_t inputs = global->moved_past, count = kernel->params.count;
    if (!global->moved_scalars || inputs + global->moved_scalars > count)
        return;
    rotate(kernel->params.at + inputs, sizeof(rxj_kernel_param), count - inputs,
           global->moved_scalars);
    RXJ_EACH (call, r->file->direct_calls)
        if (rxj_kernel_of(r->file->program, call->args.at[0]) == kernel &&
            call->args.count == count + 1)
            rotate((void *)(call->args.at + 1 + inputs), sizeof(rxj_expr *), count - inputs,
                   global->moved_scalars);
}
