/* PreparePagedCaches: improves the kernels that a paged cache is made with.
 *
 * The cache defines its attention: a softmax of scaled products, over the keys that each token may
 * see. On the CPU the module's kernels for that are scalar loops. The cache can get one that the
 * scheduler has planned instead, but only on request, since their masks are not proved to be ours.
 */
#include "schedule/paged/prepare.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"
#include "runtime/packed/paged/arguments.h"
#include "schedule/cpu/plan.h"
#include "schedule/lower/lower.h"
#include "schedule/paged/written.h"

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

static bool has_plain_attention(const preparer *p) {
    for (size_t i = RXJ_PAGED_RAGGED; i <= RXJ_PAGED_RAGGED_TREE; i++) {
        rxj_kernel *kernel = kernel_at(p, i);
        bool is_absent = p->args[i]->kind == RXJ_FIELDS && !p->args[i]->args.count;
        if (kernel ? !rxj_has_plain_softmax(kernel) : !is_absent)
            return false;
    }
    return true;
}

static bool may_rotate_inline(const preparer *p) {
    rxj_expr *mode = p->args[RXJ_PAGED_ROPE_MODE], *sizes = p->args[RXJ_PAGED_SIZES];
    bool has_no_windows = sizes->kind == RXJ_DIMS && sizes->args.count == RXJ_PAGED_SIZE_COUNT &&
                          rxj_is_int(sizes->args.at[RXJ_PAGED_HAS_WINDOWS], 0);
    return !rxj_is_int(mode, RXJ_NO_ROPE) &&
           !(rxj_is_int(mode, RXJ_ROPE_ON_APPEND) && has_no_windows);
}

/* A tuple by rxj_own_kernel, or NULL. */
static rxj_expr *own_kernels(const preparer *p) {
    rxj_heads heads;
    if (!p->p->config.replace_paged_attention || p->p->machine->is_gpu || !read_heads(p, &heads) ||
        !has_plain_attention(p))
        return NULL;
    rxj_expr *none = rxj_tuple(p->c, RXJ_NO_EXPRS);
    rxj_expr *own[] = {rxj_intern_kernel(p->w, rxj_attention_over_pages(p->p, heads)), none, none};
    rxj_kernel *ragged = kernel_at(p, RXJ_PAGED_RAGGED);
    rxj_rotation rotation;
    if (ragged && may_rotate_inline(p) && rxj_read_rotation(p->c, ragged, heads.size, &rotation)) {
        own[RXJ_OWN_ANGLES] = rxj_intern_kernel(p->w, rxj_angles_kernel(p->p, heads, &rotation));
        own[RXJ_OWN_ROTATE] = rxj_intern_kernel(p->w, rxj_rotation_kernel(p->p, heads));
    }
    return rxj_tuple(p->c, (rxj_exprs){own, RXJ_OWN_KERNELS, 0});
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
    rxj_expr *own = own_kernels(&p);
    if (own)
        RXJ_PUSH(w->c, operands, own);
    rxj_rebind(w, binding, rxj_with_args(w->c, binding->value, operands));
}

const rxj_program *rxj_prepare_paged_caches(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, p);
}
