/* Plans as text, and their verifier. */
#include "schedule/cpu/print.h"

#include "schedule/cpu/fields.h"
#include "schedule/stage/verify.h"

static void print_tile(rxj_stage_printer *p, const rxj_tile *tile) {
    const char *columns = rxj_axis_name(p, tile->lane_axis),
               *rows = rxj_axes_text(p, tile->row_axes);
    rxj_line(&p->script, "tile: %lld x %lld vectors of %lld lanes along %s%s%s%s",
             (long long)tile->rows, (long long)tile->vectors, (long long)tile->lanes, columns,
             *rows ? "; rows " : "", rows, tile->panel ? "; packed panel" : "");
    if (tile->dot)
        rxj_line(&p->script, "instruction: %s%s", tile->dot->name,
                 tile->has_blocks ? ", on inputs that are rounded in blocks" : "");
    if (tile->panel && rxj_panels_in(tile) > 1)
        rxj_line(&p->script,
                 tile->is_streamed ? "streams: %lld panels, far apart"
                                   : "panels: %lld side by side",
                 (long long)rxj_panels_in(tile));
}

void rxj_print_cpu_layout(rxj_stage_printer *p, const rxj_cpu_layout *layout) {
    const rxj_winograd *w = layout->winograd;
    print_tile(p, &layout->tile);
    if (!w)
        return;
    const char *input = rxj_formula_text(p, w->input);
    rxj_line(&p->script, "winograd: %s * %s", input, rxj_formula_text(p, w->weight));
}

static long long size_of(rxj_strips range) {
    return range.member ? range.member->extent->integer : 0;
}

static void print_tiled(rxj_stage_printer *p, rxj_cpu_plan *plan) {
    const rxj_blocking *b = &plan->blocking;
    print_tile(p, &plan->tile);
    if (size_of(b->rows) > 1 || size_of(b->columns) > 1)
        rxj_line(&p->script, "blocks: %lld x %lld tiles", size_of(b->rows), size_of(b->columns));
    if (size_of(b->steps))
        rxj_line(&p->script, "chunks: %lld steps%s", size_of(b->steps),
                 b->widens ? ", with the panel widened once for a block" : "");
    if (plan->scales_once)
        rxj_line(&p->script, "scales: applied to sums, not to terms");
    if (plan->scales_once &&
        rxj_multiplies_fields(&plan->f, &plan->tile, rxj_find_scale(plan->f.c, &plan->f.stage)))
        rxj_line(&p->script, "codes: masked in their words, with the inputs shifted instead");
}

static void print_attention(rxj_stage_printer *p, const rxj_attention_blocks *b) {
    rxj_line(&p->script, "blocks: %lld tiles of %lld queries, against %lld keys%s",
             size_of(b->tiles), (long long)b->slot->extent->integer, size_of(b->keys),
             b->hidden ? "; hidden keys are skipped" : "");
    RXJ_EACH (step, b->update->steps)
        if (step->purpose)
            rxj_print_cpu_plan(p, step);
}

static void print_scheme(rxj_stage_printer *p, rxj_cpu_plan *plan) {
    const rxj_tile *tile = &plan->tile;
    switch (plan->scheme) {
    case RXJ_SCALAR_LOOPS: rxj_line(&p->script, "scalar: one element at a time"); break;
    case RXJ_VECTOR_LOOPS:
        rxj_line(&p->script, "vector: %lld lanes along %s", (long long)tile->lanes,
                 rxj_axis_name(p, tile->lane_axis));
        break;
    case RXJ_TILED_LOOPS: print_tiled(p, plan); break;
    case RXJ_DOT_LOOPS:
        rxj_line(&p->script, "dot: %lld vectors of %lld lanes along %s%s", (long long)tile->vectors,
                 (long long)tile->lanes, rxj_axis_name(p, tile->lane_axis),
                 plan->copy ? "; terms kept in the result" : "");
        break;
    case RXJ_WINOGRAD_LOOPS:
        rxj_line(&p->script, "winograd: blocks of %lld patches, %lld channels at a time",
                 size_of(plan->blocking.rows), size_of(plan->blocking.steps));
        print_tile(p, tile);
        break;
    case RXJ_ATTENTION_LOOPS: print_attention(p, plan->attention); break;
    case RXJ_STEPS:
        RXJ_EACH (step, plan->steps)
            if (step->purpose)
                rxj_print_cpu_plan(p, step);
    }
}

static void print_sharing(rxj_stage_printer *p, rxj_sharing sharing, bool is_step) {
    if (sharing.shared)
        rxj_line(&p->script, "threads: tasks %s",
                 rxj_axes_text(p, (rxj_vars){sharing.axes.at, sharing.shared, 0}));
    else if (!is_step)
        rxj_line(&p->script, "threads: one, since there is too little to share");
}

static void print_variant(rxj_stage_printer *p, rxj_cpu_plan *plan) {
    rxj_vars loops = rxj_varying(p->script.c, plan->sharing.axes);
    bool shows_loops = plan->scheme == RXJ_STEPS && loops.count && !plan->sharing.shared;
    if (plan->purpose)
        rxj_line(&p->script, "%s%s%s:", plan->purpose, shows_loops ? ", for " : "",
                 shows_loops ? rxj_axes_text(p, loops) : "");
    p->script.indent += plan->purpose != NULL;
    print_sharing(p, plan->sharing, plan->purpose);
    print_scheme(p, plan);
    p->script.indent -= plan->purpose != NULL;
    if (plan->then)
        rxj_print_cpu_plan(p, plan->then);
}

void rxj_print_cpu_plan(rxj_stage_printer *p, rxj_cpu_plan *plan) {
    int depth = plan->when != NULL;
    for (rxj_cpu_plan *variant = plan; variant; variant = variant->otherwise) {
        if (variant->when)
            rxj_line(&p->script, "%s %s:", variant == plan ? "if" : "elif",
                     rxj_formula_text(p, variant->when));
        else if (variant != plan)
            rxj_line(&p->script, "else:");
        p->script.indent += depth;
        print_variant(p, variant);
        p->script.indent -= depth;
    }
}

/* ---- Verifying ---- */

static void require(rxj_cpu_plan *plan, bool holds, const char *rule) {
    rxj_require_of_stage(plan->f.c, &plan->f.stage, holds, rule);
}

static void verify_tile(rxj_cpu_plan *plan) {
    const rxj_stage *stage = &plan->f.stage;
    const rxj_tile *tile = &plan->tile;
    bool is_dot = plan->scheme == RXJ_DOT_LOOPS;
    require(plan, rxj_has_axis(is_dot ? stage->reduce_axes : stage->axes, tile->lane_axis),
            "lanes run along an axis of the scheme's kind");
    require(plan, tile->lanes > 1 && !(tile->lanes & (tile->lanes - 1)), "lanes are a power of 2");
    require(plan, tile->rows > 0 && tile->vectors > 0, "a tile is not empty");
    require(plan, tile->rows * tile->vectors < plan->f.machine->vector_registers,
            "a tile fits the registers");
    require(plan, !stage->is_scan || plan->scheme == RXJ_VECTOR_LOOPS, "a scan keeps its order");
    require(plan, stage->totals.count <= 1 || is_dot || plan->scheme == RXJ_VECTOR_LOOPS,
            "a register tile has one sum for each element");
}

void rxj_verify_cpu_plan(rxj_cpu_plan *plan) {
    if (plan->tile.lane_axis)
        verify_tile(plan);
    if (plan->attention)
        rxj_verify_cpu_plan(plan->attention->update);
    for (size_t i = 0; i < plan->sharing.shared; i++)
        require(plan, !rxj_has_axis(plan->f.stage.reduce_axes, plan->sharing.axes.at[i]),
                "no reduce axis is shared between cores");
    RXJ_EACH (step, plan->steps) {
        require(plan, !step->sharing.shared, "a step runs on one core");
        rxj_verify_cpu_plan(step);
    }
    if (plan->then)
        rxj_verify_cpu_plan(plan->then);
    if (plan->otherwise)
        rxj_verify_cpu_plan(plan->otherwise);
}
