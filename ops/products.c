/* Sums of products: matrices, einsum and attention. */
#include "ops/families.h"
#include "ops/rows.h"

static rxj_expr *factor(rxj_definition *d, DLDataType dtype, rxj_buffer *x, rxj_exprs at) {
    return rxj_cast(d->c, rxj_working_dtype(dtype), rxj_load(d->c, x, at));
}

/* As NumPy's, in the working dtype of `dtype`. */
static rxj_buffer *multiply_matrices(rxj_definition *d, rxj_buffer *a, rxj_buffer *b,
                                     bool is_b_transposed, DLDataType dtype) {
    rxj_context *c = d->c;
    if (!a->shape.count || !b->shape.count)
        rxj_reject(d, "an operand cannot be a scalar");
    size_t a_batch = a->shape.count - (a->shape.count > 1 ? 2 : 1),
           b_batch = b->shape.count - (b->shape.count > 1 ? 2 : 1);
    size_t b_depth = is_b_transposed ? b->shape.count - 1 : b_batch;
    rxj_expr *k = rxj_axis_over(d, rxj_unify(d, &a, a->shape.count - 1, &b, b_depth));
    rxj_exprs a_shape = rxj_list_part(d, a->shape, 0, a_batch),
              b_shape = rxj_list_part(d, b->shape, 0, b_batch);
    rxj_exprs at = rxj_axes_over(d, rxj_broadcast_shapes(d, a_shape, b_shape));
    rxj_exprs in_a = rxj_broadcast_indices(d, a_shape, at),
              in_b = rxj_broadcast_indices(d, b_shape, at);
    for (size_t i = a_batch; i + 1 < a->shape.count; i++) {
        RXJ_PUSH(c, at, rxj_axis_over(d, a->shape.at[i]));
        RXJ_PUSH(c, in_a, RXJ_LAST(at));
    }
    RXJ_PUSH(c, in_a, k);
    for (size_t i = b_batch; i < b->shape.count; i++) {
        if (i != b_depth)
            RXJ_PUSH(c, at, rxj_axis_over(d, b->shape.at[i]));
        RXJ_PUSH(c, in_b, i == b_depth ? k : RXJ_LAST(at));
    }
    return rxj_reduce(d, RXJ_BY_SUM, at, RXJ_EXPRS(k),
                      rxj_mul(c, factor(d, dtype, a, in_a), factor(d, dtype, b, in_b)));
}

/* The variant is whether it is R.linear. */
static rxj_buffer *matmul(rxj_definition *d) {
    rxj_buffer *a = rxj_tensor_arg(d, rxj_parameter_at(d, 0)),
               *b = rxj_tensor_arg(d, rxj_parameter_at(d, 1));
    DLDataType dtype = rxj_product_dtype(d, a, b);
    rxj_buffer *bias = d->row->variant ? rxj_optional_tensor_arg(d, "bias") : NULL;
    rxj_buffer *product = multiply_matrices(d, a, b, d->row->variant, dtype);
    if (!bias)
        return rxj_converted(d, product, dtype);
    rxj_exprs at = rxj_axes_over(d, rxj_broadcast_shapes(d, product->shape, bias->shape));
    return rxj_compute_as(
        d, dtype, at,
        rxj_add(d->c, rxj_fetch_broadcast(d, product, at), rxj_fetch_broadcast(d, bias, at)));
}

static rxj_buffer *outer(rxj_definition *d) {
    rxj_buffer *a = rxj_ranked_arg(d, "x1", 1), *b = rxj_ranked_arg(d, "x2", 1);
    rxj_ensure_same_dtype(d, a, b);
    rxj_expr *i = rxj_axis_over(d, a->shape.at[0]), *j = rxj_axis_over(d, b->shape.at[0]);
    return rxj_compute_as(
        d, a->dtype, RXJ_EXPRS(i, j),
        rxj_mul(d->c, rxj_fetch(d, a, RXJ_EXPRS(i)), rxj_fetch(d, b, RXJ_EXPRS(j))));
}

/* ---- Einsum. An axis of an ellipsis is labelled by its distance from the last, from 1. ---- */

enum { LABELS = 128 };

typedef struct labelled {
    rxj_buffer *tensor;
    const char *labels;
} labelled;

static const char *spelled_out(rxj_definition *d, const char *term, size_t hidden) {
    const char *ellipsis = strstr(term, "..."), *rest = ellipsis ? ellipsis + strlen("...") : "";
    int before = (int)(ellipsis ? (size_t)(ellipsis - term) : strlen(term));
    const char *letters = rxj_format(d->c, "%.*s%s", before, term, rest);
    if (letters[strspn(letters, RXJ_IDENTIFIER_BYTES)] || strpbrk(letters, "0123456789_"))
        rxj_reject(d, "subscripts has letters, commas, one -> and one ... for each operand");
    char axes[RXJ_MAX_RANK + 1] = "";
    for (size_t i = 0; ellipsis && i < hidden && i < RXJ_MAX_RANK; i++)
        axes[i] = (char)(hidden - i);
    return rxj_format(d->c, "%.*s%s%s", before, term, axes, rest);
}

static labelled label_operand(rxj_definition *d, rxj_buffer *tensor, const char *term,
                              rxj_expr **extents) {
    size_t rank = tensor->shape.count, named = strlen(term) - (strstr(term, "...") ? 3 : 0);
    const char *labels = spelled_out(d, term, rank > named ? rank - named : 0);
    if (strlen(labels) != rank)
        rxj_reject(d, "\"%s\" does not fit %zu dimensions", term, rank);
    for (size_t i = 0; i < rank; i++) {
        rxj_expr **extent = &extents[(size_t)labels[i]], *dim = tensor->shape.at[i];
        *extent = *extent ? rxj_broadcast_shapes(d, RXJ_EXPRS(*extent), RXJ_EXPRS(dim)).at[0] : dim;
    }
    return (labelled){tensor, labels};
}

static rxj_expr *labelled_element(rxj_definition *d, labelled operand, rxj_expr *const *axes) {
    rxj_exprs at = {0};
    for (const char *label = operand.labels; *label; label++)
        RXJ_PUSH(d->c, at, axes[(size_t)*label]);
    return rxj_fetch_broadcast(d, operand.tensor, at);
}

/* The product of one or two operands, summed over the labels that `result` lacks. */
static labelled contract(rxj_definition *d, labelled a, labelled b, const char *result,
                         rxj_expr *const *extents) {
    rxj_expr *axes[LABELS] = {0};
    rxj_exprs at = {0}, over = {0};
    const char *all = rxj_format(d->c, "%s%s%s", result, a.labels, b.tensor ? b.labels : "");
    for (const char *label = all; *label; label++) {
        if (axes[(size_t)*label])
            continue;
        rxj_expr *axis = axes[(size_t)*label] = rxj_axis_over(d, extents[(size_t)*label]);
        if (strchr(result, *label))
            RXJ_PUSH(d->c, at, axis);
        else
            RXJ_PUSH(d->c, over, axis);
    }
    rxj_expr *term = labelled_element(d, a, axes);
    term = b.tensor ? rxj_mul(d->c, term, labelled_element(d, b, axes)) : term;
    return (labelled){rxj_reduce(d, RXJ_BY_SUM, at, over, term), result};
}

/* Those of `labels` that are in `needed`, once each. */
static const char *still_needed(rxj_context *c, const char *labels, const char *needed) {
    const char *kept = "";
    for (const char *label = labels; *label; label++)
        if (strchr(needed, *label) && !strchr(kept, *label))
            kept = rxj_format(c, "%s%c", kept, *label);
    return kept;
}

/* Without an arrow, it has the ellipsis and then, in order, the letters that stand only once. */
static const char *result_labels(rxj_definition *d, const char *term, const char *inputs) {
    size_t hidden = 0;
    while (hidden < RXJ_MAX_RANK && strchr(inputs, (int)hidden + 1))
        hidden++;
    const char *result = spelled_out(d, term ? term : "...", hidden);
    for (int label = 'A'; !term && label < LABELS; label++)
        if (strchr(inputs, label) && strchr(inputs, label) == strrchr(inputs, label))
            result = rxj_format(d->c, "%s%c", result, label);
    if (!rxj_is(still_needed(d->c, result, inputs), result))
        rxj_reject(d, "each letter of the result must be an operand's, and stand only once");
    return result;
}

static rxj_buffer *einsum(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffers tensors = rxj_tensors_arg(d, "operands", false);
    char *text = rxj_format(c, "%s", rxj_text_arg(d, "subscripts"));
    for (char *space; (space = strchr(text, ' '));)
        memmove(space, space + 1, strlen(space));
    char *arrow = strstr(text, "->");
    if (arrow)
        *arrow = '\0';
    rxj_expr *extents[LABELS] = {0};
    labelled *operands = rxj_alloc(c, tensors.count, sizeof *operands);
    const char *inputs = "";
    for (size_t i = 0; i < tensors.count; i++) {
        rxj_buffer *tensor = tensors.at[i];
        const char *term = strsep(&text, ",");
        if (!term || (text && i + 1 == tensors.count))
            rxj_reject(d, "subscripts does not have %zu operands", tensors.count);
        rxj_ensure_same_dtype(d, tensors.at[0], tensor);
        operands[i] = label_operand(d, tensor, term, extents);
        inputs = rxj_format(c, "%s%s", inputs, operands[i].labels);
    }
    const char *result = result_labels(d, arrow ? arrow + 2 : NULL, inputs);
    /* From the left, two at a time, so that the work is not the product of all extents. */
    labelled sum = operands[0];
    const char *later = inputs + strlen(sum.labels);
    for (size_t i = 1; i + 1 < tensors.count; i++) {
        later += strlen(operands[i].labels);
        const char *kept = still_needed(c, rxj_format(c, "%s%s", sum.labels, operands[i].labels),
                                        rxj_format(c, "%s%s", result, later));
        sum = contract(d, sum, operands[i], kept, extents);
    }
    sum = contract(d, sum, tensors.count > 1 ? operands[tensors.count - 1] : (labelled){0}, result,
                   extents);
    return rxj_converted(d, sum.tensor, tensors.at[0]->dtype);
}

/* ---- Attention, on tensors of (batch, position, head, feature) ---- */

typedef struct attention {
    rxj_buffer *q, *k, *v;
    rxj_expr *batch, *head, *row, *column; /* axes of the scores */
    rxj_expr *shared_head;                 /* of the keys and the values */
} attention;

static attention read_attention(rxj_definition *d) {
    attention a = {rxj_ranked_arg(d, rxj_parameter_at(d, 0), 4),
                   rxj_ranked_arg(d, rxj_parameter_at(d, 1), 4),
                   rxj_ranked_arg(d, rxj_parameter_at(d, 2), 4)};
    rxj_float_arg(d, rxj_parameter_at(d, 0));
    rxj_ensure_same_dtype(d, a.q, a.k);
    rxj_ensure_same_dtype(d, a.q, a.v);
    a.k = rxj_conform(d, a.k, RXJ_EXPRS(a.q->shape.at[0], NULL, NULL, a.q->shape.at[3]));
    a.v = rxj_conform(d, a.v, rxj_list_with(d, a.k->shape, 3, NULL));
    rxj_exprs heads = RXJ_EXPRS(a.q->shape.at[2], a.k->shape.at[2]);
    rxj_ensure(d, rxj_formula(d, "heads % max(shared, 1) == 0 and shared > 0", heads),
               "{} heads cannot share {} keys", heads);
    a.batch = rxj_axis_over(d, a.q->shape.at[0]);
    a.head = rxj_axis_over(d, heads.at[0]);
    a.row = rxj_axis_over(d, a.q->shape.at[1]);
    a.column = rxj_axis_over(d, a.k->shape.at[1]);
    a.shared_head = RXJ_INDEX(d, "h // max(heads // shared, 1)", a.head, heads.at[0], heads.at[1]);
    return a;
}

/* Whether a query sees a key. `firsts` and `ends` are the query's, and then the key's sequence. */
static rxj_expr *is_visible(rxj_definition *d, const attention *a, rxj_exprs firsts,
                            rxj_exprs ends) {
    const char *mask =
        rxj_arg(d, "causal_mask") ? rxj_choice_arg(d, "causal_mask", "TopLeft BottomRight") : NULL;
    if (!mask) /* a window without it is refused, as it is never read */
        return rxj_number(d->c, RXJ_BOOL, 1);
    rxj_exprs corner = rxj_is(mask, "TopLeft") ? firsts : ends;
    rxj_expr *behind =
        RXJ_FORMULA(d, "i - p - (j - q)", a->row, corner.at[0], a->column, corner.at[1]);
    if (!rxj_arg(d, "window_size"))
        return RXJ_FORMULA(d, "behind >= 0", behind);
    return RXJ_FORMULA(d, "behind >= 0 and behind < size", behind,
                       rxj_integer_arg(d, "window_size"));
}

static rxj_buffer *attend(rxj_definition *d, const attention *a, rxj_buffer *bias, rxj_expr *sees) {
    rxj_context *c = d->c;
    rxj_exprs at = RXJ_EXPRS(a->batch, a->head, a->row, a->column);
    rxj_expr *depth = a->q->shape.at[3], *f = rxj_axis_over(d, depth);
    rxj_expr *term = rxj_mul(c, rxj_fetch(d, a->q, RXJ_EXPRS(a->batch, a->row, a->head, f)),
                             rxj_fetch(d, a->k, RXJ_EXPRS(a->batch, a->column, a->shared_head, f)));
    rxj_buffer *products = rxj_reduce(d, RXJ_BY_SUM, at, RXJ_EXPRS(f), term);
    rxj_expr *scale = rxj_arg(d, "scale")
                          ? rxj_number_arg(d, "scale", term->dtype)
                          : RXJ_FORMULA(d, "rsqrt(n)", rxj_cast(c, term->dtype, depth));
    rxj_expr *score = rxj_mul(c, rxj_fetch(d, products, at), scale);
    if (rxj_arg(d, "soft_cap"))
        score = RXJ_FORMULA(d, "tanh(x / cap) * cap", score,
                            rxj_number_arg(d, "soft_cap", term->dtype));
    if (bias) {
        rxj_ensure_broadcasts(d, bias, products->shape);
        score = rxj_add(c, score, rxj_fetch_broadcast(d, bias, at));
    }
    rxj_buffer *scores = rxj_compute(d, at, RXJ_FORMULA(d, "select(sees, x, -inf)", sees, score));
    rxj_buffer *weights = rxj_softmax(d, scores, 3, scores->dtype);
    f = rxj_axis_over(d, a->v->shape.at[3]);
    term = rxj_mul(c, rxj_fetch(d, weights, at),
                   rxj_fetch(d, a->v, RXJ_EXPRS(a->batch, a->column, a->shared_head, f)));
    rxj_exprs result = RXJ_EXPRS(a->batch, a->row, a->head, f);
    return rxj_converted(d, rxj_reduce(d, RXJ_BY_SUM, result, RXJ_EXPRS(a->column), term),
                         a->q->dtype);
}

static rxj_buffer *whole_attention(rxj_definition *d) {
    attention a = read_attention(d);
    rxj_expr *sees = is_visible(d, &a, rxj_list_repeat(d, rxj_int(d->c, 0), 2),
                                RXJ_EXPRS(a.q->shape.at[1], a.k->shape.at[1]));
    rxj_buffer *attended = attend(d, &a, rxj_optional_tensor_arg(d, "bias"), sees);
    if (rxj_flag_arg(d, "skip_hidden"))
        rxj_mark_kernel(d, RXJ_SKIP_ATTR);
    return attended;
}

/* Sequences lie end to end, and each attends to itself. TVM prints the keys' starts before the
 * greatest lengths, but takes them after the queries' one. Those lengths only size GPU kernels. */
static rxj_buffer *packed_attention(rxj_definition *d) {
    rxj_context *c = d->c;
    attention a = read_attention(d);
    rxj_buffer *queries = rxj_conform(d, rxj_index_arg(d, "seqstart_q"), RXJ_EXPRS(NULL));
    rxj_buffer *keys = rxj_optional_tensor_arg(d, "seqstart_k");
    rxj_buffer *fifth = rxj_tensor_arg(d, "max_seqlen_q");
    rxj_arg(d, "max_seqlen_k");
    if (keys && rxj_is_int(rxj_product(c, keys->shape), 1))
        keys = fifth;
    keys = rxj_conform(d, keys ? keys : queries, queries->shape);
    rxj_ensure_at_least(d, "the length of seqstart_q", queries->shape, 2);
    rxj_expr *s = rxj_axis_over(d, RXJ_INDEX(d, "n - 2", queries->shape.at[0]));
    rxj_expr *has_begun = RXJ_FORMULA(
        d, "int64(start <= i)", rxj_fetch(d, queries, RXJ_EXPRS(RXJ_INDEX(d, "s + 1", s))), a.row);
    rxj_buffer *sequences = rxj_reduce(d, RXJ_BY_SUM, RXJ_EXPRS(a.row), RXJ_EXPRS(s), has_begun);
    rxj_exprs own = RXJ_EXPRS(rxj_fetch(d, sequences, RXJ_EXPRS(a.row)));
    rxj_exprs next = RXJ_EXPRS(RXJ_FORMULA(d, "s + 1", own.at[0]));
    rxj_exprs firsts = RXJ_EXPRS(rxj_fetch(d, queries, own), rxj_fetch(d, keys, own));
    rxj_exprs ends = RXJ_EXPRS(rxj_fetch(d, queries, next), rxj_fetch(d, keys, next));
    return attend(d, &a, NULL,
                  RXJ_FORMULA(d, "first <= j and j < end and sees", firsts.at[1], a.column,
                              ends.at[1], is_visible(d, &a, firsts, ends)));
}

#define MASKED "scale=None causal_mask=None window_size=None soft_cap=None"

rxj_operator_row rxj_product_rows[] = {
    {"matmul", "x1 x2 out_dtype=None", matmul, false},
    {"linear", "data weight bias=None out_dtype=None", matmul, true},
    {"outer", "x1 x2", outer},
    {"einsum", "operands subscripts", einsum},
    {"nn.attention", "query key value bias=None " MASKED " skip_hidden=False", whole_attention},
    {"nn.attention_bias", "query key value bias=None " MASKED " skip_hidden=False",
     whole_attention},
    {"nn.attention_var_len",
     "queries keys values seqstart_q max_seqlen_q seqstart_k=None max_seqlen_k=None " MASKED,
     packed_attention},
    {0},
};
