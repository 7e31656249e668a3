/* PreparePagedCaches: improves the kernels that a paged cache is made with.
 *
 * The cache defines its attention: a softmax of scaled products, over the keys that each token may
 * see. On the CPU the module's kernels for that are scalar loops. The cache also gets one that the
 * scheduler has planned, and runs it in place of those that are proved to compute the same. */
#include "schedule/paged/prepare.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"
#include "runtime/packed/paged/arguments.h"
#include "schedule/cpu/plan.h"
#include "schedule/lower/lower.h"
#include "schedule/paged/formulas.h"
#include "schedule/paged/prove.h"
#include "schedule/paged/written.h"
#include "schedule/report.h"

/* The kernel for trees in pages has more parameters than that for trees in a ragged batch. */
enum { PAGED_TREE_PARAMETERS = 16 };

typedef struct preparer {
    rxj_context *c;
    const rxj_pass_context *p;
    rxj_rewriter *w;
    rxj_expr **args; /* by rxj_paged_argument */
} preparer;

/* The argument itself, or the last field of its tuple; NULL if that is no prim func. */
static rxj_kernel *kernel_at(const preparer *p, size_t index) {
    rxj_expr *arg = p->args[index];
    return rxj_kernel_of(p->w->to,
                         arg->kind == RXJ_FIELDS && arg->args.count ? RXJ_LAST(arg->args) : arg);
}

static void replace_kernel(const preparer *p, size_t index, struct rxj_kernel *kernel) {
    if (!kernel)
        return;
    kernel->is_private = true;
    kernel->attrs = rxj_with_attr(p->c, kernel->attrs, "global_symbol", NULL);
    rxj_expr *name = rxj_intern_kernel(p->w, kernel), *arg = p->args[index];
    if (arg->kind == RXJ_FIELDS) {
        rxj_exprs fields = rxj_copy_exprs(p->c, arg->args);
        RXJ_LAST(fields) = name;
        name = rxj_tuple(p->c, fields);
    }
    p->args[index] = name;
}

/* For the CPU, TVM 0.26 passes the two kernels for trees in each other's places. */
static void mend(const preparer *p) {
    rxj_kernel *ragged_tree = kernel_at(p, RXJ_PAGED_RAGGED_TREE);
    if (ragged_tree && ragged_tree->params.count == PAGED_TREE_PARAMETERS) {
        rxj_expr *paged = p->args[RXJ_PAGED_RAGGED_TREE];
        p->args[RXJ_PAGED_RAGGED_TREE] = p->args[RXJ_PAGED_TREE];
        p->args[RXJ_PAGED_TREE] = paged;
    }
    for (size_t i = RXJ_PAGED_RAGGED; i <= RXJ_PAGED_RAGGED_TREE; i++)
        if (kernel_at(p, i) && !rxj_needs_threads(kernel_at(p, i)->body))
            replace_kernel(p, i, rxj_index_scalars_at_zero(p->c, kernel_at(p, i)));
    if (p->p->machine->is_gpu && kernel_at(p, RXJ_PAGED_MERGES))
        replace_kernel(p, RXJ_PAGED_MERGES,
                       rxj_wait_before_merging(p->c, kernel_at(p, RXJ_PAGED_MERGES)));
    if (kernel_at(p, RXJ_PAGED_SPLIT))
        replace_kernel(p, RXJ_PAGED_SPLIT,
                       rxj_split_by_ranges(p->c, kernel_at(p, RXJ_PAGED_SPLIT)));
}

/* ---- Our attention ---- */

static int64_t size_at(const preparer *p, size_t index) {
    rxj_expr *arg = p->args[index];
    return arg->kind == RXJ_INT && arg->integer <= INT32_MAX ? arg->integer : 0;
}

static bool read_heads(const preparer *p, rxj_heads *out) {
    int64_t heads = size_at(p, RXJ_PAGED_HEADS), kv_heads = size_at(p, RXJ_PAGED_KV_HEADS),
            size = size_at(p, RXJ_PAGED_KEY_SIZE);
    DLDataType dtype = rxj_type_of(p->c, NULL, p->args[RXJ_PAGED_DTYPE])->dtype;
    if (heads < 1 || kv_heads < 1 || heads % kv_heads || size < 1 ||
        size != size_at(p, RXJ_PAGED_VALUE_SIZE) ||
        2 * size * rxj_dtype_bytes(RXJ_FLOAT32) > RXJ_MAX_HEAD_BYTES || !rxj_is_float(dtype) ||
        dtype.bits > RXJ_FLOAT32.bits)
        return false;
    *out = (rxj_heads){kv_heads, heads / kv_heads, size, dtype, p->w->current->loc};
    return true;
}

static bool is_absent(const preparer *p, size_t index) {
    return p->args[index]->kind == RXJ_FIELDS && !p->args[index]->args.count;
}

/* The kernel that appends is tried on the pages when the cache is made, so it has their size. */
static rxj_expr *page_size(const preparer *p) {
    rxj_kernel *append = kernel_at(p, RXJ_PAGED_APPEND);
    rxj_buffer *pages = append && append->params.count ? append->params.at[0].buffer : NULL;
    rxj_expr *size = pages && pages->shape.count > 3 ? pages->shape.at[3] : NULL;
    return size && size->kind == RXJ_INT && size->integer > 0 ? rxj_int(p->c, size->integer)
                                                              : rxj_new_size(p->c, "page_size");
}

static bool may_rotate_inline(const preparer *p) {
    rxj_expr *mode = p->args[RXJ_PAGED_ROPE_MODE], *sizes = p->args[RXJ_PAGED_SIZES];
    bool has_no_windows = sizes->kind == RXJ_DIMS && sizes->args.count == RXJ_PAGED_SIZE_COUNT &&
                          rxj_is_int(sizes->args.at[RXJ_PAGED_HAS_WINDOWS], 0);
    return !rxj_is_int(mode, RXJ_NO_ROPE) &&
           !(rxj_is_int(mode, RXJ_ROPE_ON_APPEND) && has_no_windows);
}

static void explain(const preparer *p, size_t index, const char *what, const char *why) {
    rxj_kernel *kernel = kernel_at(p, index);
    if (p->p->reports && kernel)
        rxj_decline(p->c, &rxj_report_call(p->c, p->p->reports, NULL, kernel->loc)->declined, what,
                    why);
}

/* Returns a bit for each of the module's kernels that ours may stand in for. With a `rotation`,
 * those are called to apply RoPE, and it becomes theirs. `heads` is NULL if ours cannot be made. */
static int64_t prove_kernels(const preparer *p, const rxj_heads *heads, rxj_rotation *rotation) {
    bool attends_apart = !is_absent(p, RXJ_PAGED_RAGGED) && !is_absent(p, RXJ_PAGED_MERGES);
    int64_t proved = 0;
    for (rxj_paged_argument i = RXJ_PAGED_RAGGED; i <= RXJ_PAGED_MERGES; i++) {
        bool is_for_trees = i == RXJ_PAGED_TREE || i == RXJ_PAGED_RAGGED_TREE,
             is_prefill = i == RXJ_PAGED_PREFILL || i == RXJ_PAGED_SLIDING_PREFILL;
        if (i == RXJ_PAGED_LATENT_PREFILL || (rotation && is_for_trees))
            continue;
        const char *obstacle = is_absent(p, i) ? NULL : "the heads' sizes or type do not allow it";
        if (heads && kernel_at(p, i))
            obstacle = rxj_attention_obstacle(
                (rxj_paged_call){p->c, *heads, page_size(p),
                                 i == RXJ_PAGED_RAGGED || (is_prefill && !attends_apart),
                                 i == RXJ_PAGED_MERGES ? NULL : rotation},
                i, kernel_at(p, i));
        if (obstacle)
            explain(p, i, rotation ? "our attention with inline RoPE" : "our attention", obstacle);
        else
            proved |= RXJ_PAGED_BIT(i);
    }
    return proved;
}

/* Every way to attend takes one of these. */
static bool is_of_use(int64_t proved) {
    return proved & (RXJ_PAGED_BIT(RXJ_PAGED_TREE + 1) - RXJ_PAGED_BIT(RXJ_PAGED_PREFILL));
}

static rxj_rotation unread_rotation(rxj_context *c, rxj_heads heads) {
    return (rxj_rotation){.position = rxj_new_var(c, "position", RXJ_INT64),
                          .feature = rxj_new_axis(c, "feature", rxj_int(c, heads.size)),
                          .scale = rxj_new_var(c, "scale", RXJ_FLOAT32),
                          .theta = rxj_new_var(c, "theta", RXJ_FLOAT32)};
}

/* A tuple by rxj_own_field, or NULL. */
static rxj_expr *own_kernels(const preparer *p, bool rotates) {
    rxj_context *c = p->c;
    rxj_heads heads = {0};
    bool has_heads = read_heads(p, &heads);
    rxj_rotation rotation = unread_rotation(c, heads);
    int64_t proved = prove_kernels(p, has_heads ? &heads : NULL, rotates ? &rotation : NULL);
    if (!has_heads || !is_of_use(proved) || (rotates && !rotation.cosine))
        return NULL;
    rxj_exprs fields = rxj_copy_exprs(c, RXJ_EXPRS(rxj_int(c, proved)));
    RXJ_PUSH(c, fields, rxj_intern_kernel(p->w, rxj_attention_over_pages(p->p, heads, rotates)));
    if (rotates)
        RXJ_PUSH(c, fields, rxj_intern_kernel(p->w, rxj_angles_kernel(p->p, heads, &rotation)));
    return rxj_tuple(c, fields);
}

/* For a cache without inline RoPE, and for one with it. */
static rxj_expr *own_kernels_by_rope(const preparer *p) {
    rxj_expr *none = rxj_tuple(p->c, RXJ_NO_EXPRS);
    rxj_expr *plain =
        rxj_is_int(p->args[RXJ_PAGED_ROPE_MODE], RXJ_ROPE_INLINE) ? NULL : own_kernels(p, false);
    rxj_expr *rotating = may_rotate_inline(p) ? own_kernels(p, true) : NULL;
    return rxj_tuple(p->c, RXJ_EXPRS(plain ? plain : none, rotating ? rotating : none));
}

/* The runtime refuses any other number of arguments. One more has been prepared already. */
static bool creates_cache(rxj_expr *e) {
    return e->kind == RXJ_CALL && e->args.count == 1 + RXJ_PAGED_OWN &&
           (e->args.at[0]->kind == RXJ_STRING || e->args.at[0]->kind == RXJ_EXTERN) &&
           rxj_is(e->args.at[0]->text, RXJ_PAGED_CREATE);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    if (!creates_cache(binding->value)) {
        rxj_keep(w, binding);
        return;
    }
    rxj_exprs operands = rxj_copy_exprs(w->c, binding->value->args);
    preparer p = {w->c, w->data, w, operands.at + 1};
    mend(&p);
    p.args[RXJ_PAGED_COPY_PAGE] = rxj_tuple(w->c, RXJ_NO_EXPRS);
    if (p.p->config.replace_paged_attention && !p.p->machine->is_gpu)
        RXJ_PUSH(w->c, operands, own_kernels_by_rope(&p));
    rxj_rebind(w, binding, rxj_with_args(w->c, binding->value, operands));
}

const rxj_program *rxj_prepare_paged_caches(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, p);
}
