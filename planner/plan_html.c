/* The page's outline: the headline figures, and for each function its chart and its tables. */
#include "planner/plan_html.h"

#include "ir/script/script.h"
#include "planner/plan_html/page.h"

typedef struct table {
    rxj_string rows;
    size_t count;
    int64_t bytes; /* -1 if there is no bound */
} table;

static void add_row(rxj_context *c, table *t, const rxj_planned *buffer, const char *remark) {
    t->count++;
    t->bytes =
        t->bytes < 0 || buffer->bytes < 0 ? -1 : rxj_min(t->bytes + buffer->bytes, INT64_MAX / 2);
    rxj_appendf(c, &t->rows, "<tr><td>%s<td>%s<td>%s<td>%s\n", rxj_escaped(c, buffer->var->name),
                rxj_escaped(c, rxj_type_text(c, buffer->var->type)),
                rxj_rounded_bytes(c, buffer->bytes), rxj_escaped(c, remark));
}

/* A long table starts out folded, so that the next function stays in visibility. */
static void write_table(rxj_page *p, const table *t, const char *title, const char *noun,
                        const char *remarks) {
    enum { OPEN_ROWS = 12 };
    if (t->count)
        RXJ_WRITE(p,
                  "<details%s><summary>%s: %s, %s</summary>\n"
                  "<table><tr><th>name<th>shape<th>size<th>%s\n%s</table></details>\n",
                  t->count <= OPEN_ROWS ? " open" : "", title, rxj_counted(p->c, t->count, noun),
                  rxj_rounded_bytes(p->c, t->bytes), remarks, t->rows.at);
}

static void write_peak(rxj_page *p) {
    table t = {0};
    RXJ_EACH (resident, p->plan->peak) {
        const char *kernel = resident.buffer->kernel ? resident.buffer->kernel : "";
        add_row(p->c, &t, resident.buffer,
                resident.func == p->plan->peak_func
                    ? kernel
                    : rxj_format(p->c, "%s (in %s)", kernel, resident.func->name));
    }
    write_table(p, &t, "Alive at the module's peak", "buffer", "kernel");
}

static const char *why_outside(rxj_context *c, const rxj_planned *buffer) {
    return buffer->placement == RXJ_WEIGHT   ? "it is bound once, and kept from call to call"
           : buffer->placement == RXJ_RESULT ? "it is returned, so it belongs to the caller"
           : buffer->dynamic_arena
               ? rxj_format(c, "%s, so it is in dynamic arena %zu, which is sized at run time",
                            buffer->why_dynamic, buffer->dynamic_arena->number)
               : buffer->why_dynamic;
}

static void write_outside(rxj_page *p, const rxj_func_plan *func, rxj_placement placement,
                          const char *noun) {
    table t = {0};
    RXJ_EACH (buffer, func->buffers)
        if (buffer.placement == placement)
            add_row(p->c, &t, &buffer, why_outside(p->c, &buffer));
    write_table(p, &t, "Outside the arena", noun, "why");
}

static void write_function(rxj_page *p, const rxj_func_plan *func) {
    RXJ_WRITE(p, "<section><h2>%s</h2>\n", rxj_escaped(p->c, func->func->name));
    rxj_write_chart(p, func);
    if (func->func == p->plan->peak_func)
        write_peak(p);
    write_outside(p, func, RXJ_DYNAMIC, "dynamic tensor");
    write_outside(p, func, RXJ_RESULT, "result");
    write_outside(p, func, RXJ_WEIGHT, "weight");
    RXJ_WRITE(p, "</section>\n");
}

static void write_figure(rxj_page *p, const char *name, int64_t bytes, bool is_compared) {
    rxj_context *c = p->c;
    RXJ_WRITE(p, "<div><dt>%s<dd>%s<small>%s bytes</small>", name, rxj_rounded_bytes(c, bytes),
              rxj_with_commas(c, bytes));
    if (is_compared && p->plan->arena_bytes)
        RXJ_WRITE(p, "<small>%s%% of the arena</small>",
                  rxj_percent(c, bytes, p->plan->arena_bytes, 1));
    RXJ_WRITE(p, "</div>\n");
}

static void write_figures(rxj_page *p) {
    static const char *const arena_names[] = {
        [RXJ_ARENA_PLANNER] = "arena",
        [RXJ_TOKEN_PLANNER] = "TVM's storages, end to end",
        [RXJ_NO_PLANNER] = "arena, without reuse",
    };
    RXJ_WRITE(p, "<dl class=figures>\n");
    write_figure(p, arena_names[p->plan->planner], p->plan->arena_bytes, false);
    write_figure(p, "lower bound", p->plan->lower_bound_bytes, true);
    write_figure(p, "TVM's plan", p->plan->tvm_bytes, true);
    write_figure(p, "no reuse", p->plan->no_reuse_bytes, true);
    write_figure(p, "weights", p->plan->weight_bytes, false);
    RXJ_WRITE(p, "</dl>\n");
}

rxj_string rxj_plan_html(rxj_context *c, const rxj_plan *plan) {
    rxj_page *p = &(rxj_page){c, plan};
    const char *name = rxj_escaped(c, c->source->name);
    RXJ_WRITE(p,
              "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
              "<meta name=viewport content='width=device-width'>\n"
              "<title>Memory plan of %s</title>\n<style>\n%s</style>\n"
              "<h1>Memory plan<small>%s</small></h1>\n",
              name, rxj_page_style, name);
    write_figures(p);
    for (size_t i = 0; i < plan->funcs.count; i++)
        write_function(p, &plan->funcs.at[i]);
    RXJ_WRITE(p, "<div id=tip></div>\n<script>\n%s</script>\n</html>\n", rxj_page_script);
    return p->out;
}
