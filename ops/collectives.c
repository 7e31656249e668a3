/* Collectives. Each is a packed call of the runtime's, the same that TVM makes of it. */
#include "ir/infer.h"
#include "ops/define/define.h"
#include "ops/families.h"

static rxj_expr *disco(rxj_definition *d, const char *name) {
    return rxj_text_node(d->c, RXJ_EXTERN, rxj_format(d->c, "runtime.disco.%s", name));
}

/* The function of the operator's name, whose output is planned like a kernel's. */
static rxj_buffer *call_for(rxj_definition *d, rxj_exprs args, DLDataType dtype, rxj_exprs shape) {
    rxj_context *c = d->c;
    const char *name = d->row->name + strlen("ccl.");
    rxj_exprs operands = RXJ_EXPRS(disco(d, name), rxj_tuple(c, args));
    rxj_expr *call =
        rxj_new_call(c, RXJ_OP_CALL_DPS_PACKED, operands, rxj_tensor_type(c, dtype, shape));
    return rxj_tensor_of(d, name, rxj_host_call(d, call));
}

static rxj_expr *in_group(rxj_definition *d) {
    return rxj_int(d->c, rxj_flag_arg(d, "in_group"));
}

static rxj_expr *worker_count(rxj_definition *d) {
    rxj_expr *count = rxj_integer_arg(d, "num_workers");
    rxj_ensure_at_least(d, "num_workers", RXJ_EXPRS(count), 1);
    return count;
}

static rxj_expr *part_size(rxj_definition *d, rxj_expr *whole, rxj_expr *workers) {
    rxj_ensure(d, RXJ_FORMULA(d, "n % workers == 0", whole, workers),
               "a dimension of {} does not divide among {} workers", RXJ_EXPRS(whole, workers));
    return RXJ_INDEX(d, "n // workers", whole, workers);
}

static rxj_buffer *allreduce(rxj_definition *d) {
    static const char *const reductions[] = {"sum", "prod", "min", "max", "avg"};
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    const char *name = rxj_choice_arg(d, "op_type", "sum prod min max avg");
    int64_t number = 0;
    while (!rxj_is(reductions[number], name))
        number++;
    rxj_expr *reduction = rxj_shape(d->c, rxj_list_repeat(d, rxj_int(d->c, number), 1));
    return call_for(d, RXJ_EXPRS(rxj_value_of(d, x), reduction, in_group(d)), x->dtype, x->shape);
}

static rxj_buffer *gather(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    if (!x->shape.count)
        rxj_reject(d, "x needs a first dimension, along which the parts are joined");
    rxj_expr *rows = RXJ_INDEX(d, "n * workers", x->shape.at[0], worker_count(d));
    return call_for(d, RXJ_EXPRS(rxj_value_of(d, x), in_group(d)), x->dtype,
                    rxj_list_with(d, x->shape, 0, rows));
}

static rxj_buffer *broadcast(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    return call_for(d, RXJ_EXPRS(rxj_value_of(d, x), in_group(d)), x->dtype, x->shape);
}

/* The parts are first put one after the other, unless they are so already. */
static rxj_buffer *scatter(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    rxj_expr *workers = worker_count(d), *size = part_size(d, x->shape.at[axis], workers);
    rxj_exprs part = rxj_list_with(d, x->shape, axis, size);
    if (axis) {
        rxj_expr *worker = rxj_axis_over(d, workers);
        rxj_exprs at = rxj_axes_over(d, part);
        rxj_expr *from = RXJ_INDEX(d, "worker * size + i", worker, size, at.at[axis]);
        x = rxj_compute(d, rxj_list_join(d, RXJ_EXPRS(worker), at),
                        rxj_load(d->c, x, rxj_list_with(d, at, axis, from)));
    }
    return call_for(d, RXJ_EXPRS(rxj_value_of(d, x), in_group(d)), x->dtype, part);
}

/* ---- Between two ranks ---- */

enum { WITH_GROUP, WITH_WORKER };

static rxj_buffer *send(rxj_definition *d) {
    rxj_exprs operands =
        RXJ_EXPRS(disco(d, d->row->name + strlen("ccl.")), rxj_value_of(d, rxj_tensor_arg(d, "x")));
    if (d->row->variant == WITH_WORKER)
        operands = rxj_list_join(d, operands, RXJ_EXPRS(rxj_integer_arg(d, "worker")));
    rxj_host_call(
        d, rxj_new_call(d->c, RXJ_OP_CALL_PACKED, operands, rxj_tuple_type(d->c, (rxj_types){0})));
    return NULL;
}

/* TVM's function takes its buffer before the sender, so that cannot be a call's last output. */
static rxj_buffer *receive(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_exprs shape = rxj_shape_arg(d, "shape");
    DLDataType dtype = rxj_dtype_arg(d, "dtype", RXJ_FLOAT32);
    if (d->row->variant == WITH_GROUP)
        return call_for(d, RXJ_NO_EXPRS, dtype, shape);
    rxj_expr *worker = rxj_integer_arg(d, "worker");
    rxj_exprs room =
        RXJ_EXPRS(rxj_shape(c, shape), rxj_text_node(c, RXJ_DTYPE, rxj_dtype_text(c, dtype)),
                  rxj_int(c, 0), rxj_text_node(c, RXJ_STRING, "global"));
    rxj_expr *buffer = rxj_host_call(d, rxj_new_call(c, RXJ_OP_ALLOC, room, NULL));
    rxj_host_call(d, rxj_new_call(c, RXJ_OP_CALL_PACKED,
                                  RXJ_EXPRS(disco(d, "recv_from_worker"), buffer, worker),
                                  rxj_tuple_type(c, (rxj_types){0})));
    return rxj_tensor_of(d, "received", buffer);
}

/* ---- By a rank's id ---- */

static rxj_expr *own_rank(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_type *type = rxj_without_values(c, rxj_type_of(c, NULL, rxj_int(c, 0)));
    return rxj_host_call(
        d, rxj_new_call(c, RXJ_OP_CALL_PACKED, RXJ_EXPRS(disco(d, "worker_rank")), type));
}

static rxj_buffer *worker_id(rxj_definition *d) {
    return rxj_compute(d, RXJ_NO_EXPRS, own_rank(d));
}

static rxj_buffer *own_part(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    rxj_expr *workers = worker_count(d), *size = part_size(d, x->shape.at[axis], workers),
             *rank = own_rank(d);
    rxj_ensure(d, RXJ_FORMULA(d, "rank < workers", rank, workers),
               "rank {} is not among {} workers", RXJ_EXPRS(rank, workers));
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, x->shape, axis, size));
    rxj_expr *from = RXJ_INDEX(d, "rank * size + i", rank, size, at.at[axis]);
    return rxj_compute(d, at, rxj_load(d->c, x, rxj_list_with(d, at, axis, from)));
}

#define OURS .traits = RXJ_EXTENSION

rxj_operator_row rxj_collective_rows[] = {
    {"ccl.allreduce", "x op_type=sum in_group=True", allreduce},
    {"ccl.allgather", "x num_workers in_group=True", gather},
    {"ccl.gather_to_worker0", "x num_workers in_group=False", gather, OURS},
    {"ccl.broadcast_from_worker0", "x in_group=False", broadcast},
    {"ccl.scatter_from_worker0", "x num_workers axis=0 in_group=False", scatter},
    {"ccl.send_to_next_group", "x", send, WITH_GROUP, OURS},
    {"ccl.recv_from_prev_group", "shape dtype=float32", receive, WITH_GROUP, OURS},
    {"ccl.send_to_worker", "x worker", send, WITH_WORKER, OURS},
    {"ccl.recv_from_worker", "shape worker dtype=float32", receive, WITH_WORKER, OURS},
    {"ccl.worker_id", "", worker_id, OURS},
    {"dist.redistribute_replica_to_shard", "x num_workers axis", own_part},
    {0},
};
