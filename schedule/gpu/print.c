/* Plans as text, and their verifier. */
#include "schedule/gpu/print.h"

#include "schedule/stage/verify.h"

static void print_lanes(rxj_stage_printer *p, rxj_lane_split lanes) {
    if (rxj_lane_count(lanes) > 1)
        rxj_line(&p->script, "vector: %d lanes along %s", (int)rxj_lane_count(lanes),
                 rxj_axis_name(p, lanes.axis));
}

static void print_threads(rxj_stage_printer *p, rxj_gpu_plan *plan) {
    rxj_line(&p->script, "threads: one for each %s",
             plan->f.stage.is_scan             ? "row, in order"
             : plan->f.stage.term              ? "result, in order"
             : rxj_lane_count(plan->lanes) > 1 ? "vector"
                                               : "element");
    print_lanes(p, plan->lanes);
}

static void print_transpose(rxj_stage_printer *p, const rxj_transpose *t) {
    const char *read = rxj_axis_name(p, t->read);
    rxj_line(&p->script, "transpose: squares of %d, read along %s and written along %s",
             RXJ_SQUARE_SIDE, read, rxj_axis_name(p, t->written));
}

static void print_teams(rxj_stage_printer *p, rxj_gpu_plan *plan) {
    const rxj_teams *t = &plan->teams;
    rxj_line(&p->script, "%s: %d %s %s for each %s",
             plan->scheme == RXJ_GPU_SCAN ? "scan" : "teams", (int)t->members,
             t->are_interleaved ? "interleaved" : "adjacent", t->members > 1 ? "threads" : "thread",
             t->parts > 1 ? rxj_format(plan->f.c, "of a row's %d parts", (int)t->parts) : "row");
    if (plan->scheme == RXJ_GPU_SCAN)
        return;
    print_lanes(p, t->are_interleaved ? t->lanes : plan->lanes);
    if (t->reused.count)
        rxj_line(&p->script, "reuse: a team takes all of %s", rxj_axes_text(p, t->reused));
    if (plan->in_order)
        rxj_line(&p->script, "nans: a row that has one is done again, in order");
}

static void print_multiply(rxj_stage_printer *p, const char *what, const rxj_gemm *g) {
    rxj_line(&p->script, "%s: %s on %s, %d x %d for each %s", what,
             g->mma ? g->mma->intrinsic : "multiply-adds", rxj_dtype_text(p->script.c, g->operand),
             (int)g->sides[RXJ_ROWS].share, (int)g->sides[RXJ_COLUMNS].share,
             g->mma ? "warp" : "thread");
}

static void print_side(rxj_stage_printer *p, const char *what, const rxj_gemm_side *side) {
    rxj_line(&p->script, "%s: %s; %d at a time %s the depth, %s", what,
             side->axes.count ? rxj_axes_text(p, side->axes) : "one", (int)side->copy.width,
             side->lies_along_depth ? "along" : "across",
             side->copy.is_async ? "by cp.async" : "through registers");
}

static void print_gemm(rxj_stage_printer *p, const rxj_gemm *g) {
    rxj_line(&p->script, "tile: %d x %d, %d deep; %d slots in %d KiB of shared memory",
             (int)g->sides[RXJ_ROWS].tile, (int)g->sides[RXJ_COLUMNS].tile, (int)g->step,
             (int)g->slots, (int)rxj_divide_up(rxj_tile_bytes(g), 1024));
    print_multiply(p, "multiply", g);
    print_side(p, "rows", &g->sides[RXJ_ROWS]);
    print_side(p, "columns", &g->sides[RXJ_COLUMNS]);
    if (g->split->extent->integer > 1)
        rxj_line(&p->script, "split: %d blocks for each tile", (int)g->split->extent->integer);
    rxj_line(&p->script, "store: %d at a time", (int)g->store_width);
}

static void print_matvec(rxj_stage_printer *p, const rxj_matvec *m) {
    const rxj_unpacking *first = &m->sums.at[0].unpacked;
    rxj_line(&p->script, "matvec: %d x %d for each team of %d, %d deep at a time", (int)m->rows,
             (int)m->columns, (int)m->members, (int)rxj_matvec_chunk(m));
    rxj_line(&p->script, "weights: %d in %d bytes%s", (int)m->lanes, (int)first->bytes,
             first->scales.count ? ", summed before they are scaled" : "");
    if (m->statistics.count)
        rxj_line(&p->script, "folded in: the norm of its input");
    if (m->sums.count > 1)
        rxj_line(&p->script, "folded in: another product of its input");
}

static void print_attention(rxj_stage_printer *p, rxj_gpu_plan *plan) {
    const rxj_gemm *scores = plan->scores, *sums = plan->gemm;
    rxj_line(&p->script,
             "attention: %d queries against %d keys at a time, in %d KiB of shared memory",
             (int)scores->sides[RXJ_ROWS].tile, (int)scores->sides[RXJ_COLUMNS].tile,
             (int)rxj_divide_up(rxj_tile_bytes(scores) + rxj_tile_bytes(sums), 1024));
    print_multiply(p, "queries times keys", scores);
    print_multiply(p, "exponentials times values", sums);
    print_side(p, "queries", &scores->sides[RXJ_ROWS]);
    print_side(p, "keys", &scores->sides[RXJ_COLUMNS]);
    print_side(p, "values", &sums->sides[RXJ_COLUMNS]);
    if (plan->mask)
        rxj_line(&p->script, "mask: hidden keys are found by %s, and skipped%s",
                 plan->mask->is_scanned ? "a scan" : "its formula",
                 plan->mask->bound ? " if an earlier launch finds all finite" : "");
    if (plan->partials.count)
        rxj_line(&p->script, "split: %d parts of the keys", (int)plan->part->extent->integer);
}

static void print_library(rxj_stage_printer *p, const rxj_library_matmul *m) {
    rxj_line(&p->script, "rows: %s", rxj_axes_text(p, m->rows));
    rxj_line(&p->script, "columns: %s", rxj_axes_text(p, m->columns));
    rxj_line(&p->script, "writes: the %s%s%s%s; workspace: %d MiB", m->epilogue ? "sums" : "result",
             m->matrices[RXJ_MATMUL_BIAS].first ? ", with a bias" : "",
             m->matrices[RXJ_MATMUL_ADDEND].first ? ", with an addend" : "",
             m->has_relu ? ", with a relu" : "", (int)(m->workspace->shape.at[0]->integer >> 20));
}

static void print_launch(rxj_stage_printer *p, rxj_gpu_plan *plan) {
    if (plan->purpose)
        rxj_line(&p->script, "%s:", plan->purpose);
    p->script.indent += plan->purpose != NULL;
    rxj_expr *blocks = rxj_count_of(plan->f.c, plan->grid);
    if (plan->threads)
        rxj_line(&p->script, "launch: %s %s of %d %s", rxj_formula_text(p, blocks),
                 rxj_is_int(blocks, 1) ? "block" : "blocks", (int)plan->threads,
                 plan->threads > 1 ? "threads" : "thread");
    switch (plan->scheme) {
    case RXJ_GPU_THREADS: print_threads(p, plan); break;
    case RXJ_GPU_TRANSPOSE: print_transpose(p, &plan->transpose); break;
    case RXJ_GPU_TEAMS:
    case RXJ_GPU_SCAN: print_teams(p, plan); break;
    case RXJ_GPU_LIBRARY: print_library(p, plan->library); break;
    case RXJ_GPU_GEMM: print_gemm(p, plan->gemm); break;
    case RXJ_GPU_MATVEC: print_matvec(p, plan->matvec); break;
    case RXJ_GPU_FOLDED: rxj_line(&p->script, "folded: its readers work it out"); break;
    case RXJ_GPU_ATTENTION: print_attention(p, plan); break;
    }
    p->script.indent -= plan->purpose != NULL;
    if (plan->then)
        print_launch(p, plan->then);
}

void rxj_print_gpu_plan(rxj_stage_printer *p, rxj_gpu_plan *plan) {
    if (!plan->when) {
        print_launch(p, plan);
        return;
    }
    rxj_line(&p->script, "if %s:",
             plan->scheme == RXJ_GPU_LIBRARY ? "cuBLASLt takes it"
                                             : rxj_formula_text(p, plan->when));
    p->script.indent++;
    print_launch(p, plan);
    p->script.indent--;
    rxj_line(&p->script, "else:");
    p->script.indent++;
    rxj_print_gpu_plan(p, plan->otherwise);
    p->script.indent--;
}

void rxj_print_folds(rxj_stage_printer *p, const rxj_folds *folds) {
    if (folds->is_folded)
        rxj_line(&p->script, "folded if %s", rxj_formula_text(p, folds->is_folded));
    if (folds->norm)
        rxj_print_stage(p, folds->norm);
    if (folds->partner)
        rxj_print_stage(p, folds->partner);
}

/* ---- Verifying ---- */

static void require(rxj_gpu_plan *plan, bool holds, const char *rule) {
    rxj_require_of_stage(plan->f.c, &plan->f.stage, holds, rule);
}

static void verify_teams(rxj_gpu_plan *plan) {
    const rxj_teams *t = &plan->teams;
    require(plan, !(t->members & (t->members - 1)) && t->members * t->per_block == plan->threads,
            "a block is whole teams, of a power of 2");
    require(plan, t->parts == 1 || plan->partials.count == plan->f.stage.totals.count,
            "each part has room for its totals");
    if (plan->scheme == RXJ_GPU_SCAN)
        require(plan,
                t->members <= RXJ_WARP_THREADS && plan->threads % RXJ_WARP_THREADS == 0 &&
                    !rxj_order_matters(&plan->f.stage),
                "a scan shuffles within whole warps, in any order");
    else
        require(plan, !rxj_order_matters(&plan->f.stage) || plan->in_order || plan->then,
                "NaNs are reduced in the written order");
}

static void verify_gemm(rxj_gpu_plan *plan) {
    const rxj_gemm *g = plan->gemm;
    int64_t capability = plan->f.machine->capability;
    require(plan, rxj_tile_bytes(g) <= RXJ_STATIC_SHARED_BYTES, "tiles fit shared memory");
    require(plan, g->split->extent->integer == 1 || plan->then, "a split sum is combined");
    require(plan, !g->mma || (g->mma->capability <= capability && g->step % g->mma->depth == 0),
            "the machine has the instruction, and that divides a step");
    for (const rxj_gemm_side *side = g->sides; side < g->sides + RXJ_SIDES; side++) {
        require(plan,
                side->tile % side->share == 0 && (!g->mma || side->share % RXJ_MMA_SQUARE == 0),
                "a tile is whole shares");
        require(plan, side->copy.is_async ? capability >= RXJ_ASYNC_COPY_CAPABILITY : g->slots == 2,
                "only cp.async runs more than a step ahead");
    }
}

static void verify_attention(rxj_gpu_plan *plan) {
    const rxj_gemm *scores = plan->scores, *sums = plan->gemm;
    require(plan,
            rxj_tile_bytes(scores) + rxj_tile_bytes(sums) <= rxj_shared_bytes(plan->f.machine),
            "tiles fit shared memory");
    require(plan,
            !scores->mma == !sums->mma && rxj_gemm_threads(scores) == plan->threads &&
                scores->sides[RXJ_ROWS].share == sums->sides[RXJ_ROWS].share,
            "a thread has the same rows of both products");
    require(plan, sums->slots * sums->step == scores->sides[RXJ_COLUMNS].tile,
            "both products take the same keys");
    require(plan, !plan->mask || !plan->mask->is_scanned || !plan->partials.count,
            "a scanned mask has one part");
    if (plan->bounding)
        rxj_verify_gpu_plan(plan->bounding);
}

void rxj_verify_gpu_plan(rxj_gpu_plan *plan) {
    require(plan, plan->threads <= RXJ_MAX_BLOCK_THREADS, "a block has at most 1024 threads");
    require(plan,
            !plan->f.stage.is_scan || plan->scheme == RXJ_GPU_SCAN ||
                plan->scheme == RXJ_GPU_THREADS,
            "a scan stores each step");
    require(plan, !plan->when == !plan->otherwise, "variants cover all sizes");
    if (plan->teams.members)
        verify_teams(plan);
    if (plan->matvec)
        require(plan, plan->matvec->columns <= plan->matvec->members,
                "a team has a member to store each column");
    if (plan->gemm)
        (plan->scores ? verify_attention : verify_gemm)(plan);
    if (plan->then)
        rxj_verify_gpu_plan(plan->then);
    if (plan->otherwise)
        rxj_verify_gpu_plan(plan->otherwise);
}
