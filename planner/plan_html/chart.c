/* Rectangles are placed in percent of their pane, so the picture scales and zooms by itself. */
#include "ir/script/script.h"
#include "planner/plan_html/page.h"

#include <inttypes.h>

/* A line of source can be megabytes long. */
enum { QUOTED_BYTES = 160 };

/* What one function has in the arena. */
typedef struct chart {
    size_t buffer_count, step_count, peak_step;
    int64_t top;    /* the end of its highest buffer */
    int64_t *alive; /* bytes, at each step */
} chart;

/* From `loc` to the end of its line. */
static const char *source_at(rxj_context *c, rxj_loc loc) {
    const char *text = rxj_place_name(c, loc) ? rxj_place_name(c, loc) : c->source->text + loc - 1;
    size_t size = 0;
    while (text[size] && !strchr("\r\n", text[size]) &&
           (size < QUOTED_BYTES || ((unsigned char)text[size] & 0xC0) == 0x80))
        size++;
    return rxj_format(c, "%.*s%s", (int)size, text, strchr("\r\n", text[size]) ? "" : "...");
}

/* Fine enough for the deepest zoom. */
static const char *share(rxj_context *c, int64_t part, int64_t whole) {
    return rxj_percent(c, part, whole, 5);
}

static chart chart_of(rxj_context *c, const rxj_func_plan *func) {
    chart made = {0};
    RXJ_EACH (buffer, func->buffers)
        if (rxj_is_in_arena(&buffer) && buffer.last >= made.step_count)
            made.step_count = buffer.last + 1;
    made.alive = rxj_alloc(c, made.step_count + 1, sizeof *made.alive);
    RXJ_EACH (buffer, func->buffers) {
        if (!rxj_is_in_arena(&buffer))
            continue;
        int64_t bytes = rxj_round_up(buffer.bytes, RXJ_ALIGNMENT);
        made.buffer_count++;
        made.top = rxj_max(made.top, buffer.offset + bytes);
        made.alive[buffer.first] += bytes;
        made.alive[buffer.last + 1] -= bytes;
    }
    for (size_t step = 1; step <= made.step_count; step++) {
        made.alive[step] += made.alive[step - 1];
        if (made.alive[step] > made.alive[made.peak_step])
            made.peak_step = step;
    }
    return made;
}

static void write_card(rxj_page *p, const rxj_planned *buffer) {
    rxj_context *c = p->c;
    rxj_loc loc = buffer->var->loc;
    RXJ_WRITE(p, "<template><b>%s</b>", rxj_escaped(c, buffer->var->name));
    RXJ_EACH (overlay, buffer->overlays)
        RXJ_WRITE(p, " or %s", rxj_escaped(c, overlay->name));
    RXJ_WRITE(p, "<dl><dt>shape<dd>%s", rxj_escaped(c, rxj_type_text(c, buffer->var->type)));
    if (buffer->kernel)
        RXJ_WRITE(p, "<dt>kernel<dd>%s", rxj_escaped(c, buffer->kernel));
    RXJ_WRITE(p, "<dt>size<dd>%s bytes<dt>offset<dd>%s<dt>steps<dd>%zu to %zu",
              rxj_with_commas(c, buffer->bytes), rxj_with_commas(c, buffer->offset), buffer->first,
              buffer->last);
    if (loc)
        RXJ_WRITE(p, "<dt>source<dd>%s<br><code>%s</code>", rxj_escaped(c, rxj_where(c, loc)),
                  rxj_escaped(c, source_at(c, loc)));
    RXJ_WRITE(p, "</dl></template>");
}

/* By size, so that a repeated layer looks like a repeat. Fibonacci hashing sets sizes apart. */
static unsigned hue_of(int64_t bytes) {
    return (unsigned)(((uint64_t)bytes * 0x9E3779B97F4A7C15U >> 32) * 360 >> 32);
}

static void write_rectangle(rxj_page *p, const chart *whole, const rxj_planned *buffer) {
    rxj_context *c = p->c;
    int64_t steps = (int64_t)whole->step_count;
    RXJ_WRITE(p,
              "<div class='buffer%s' tabindex=0 "
              "style='left:%s%%;width:%s%%;bottom:%s%%;height:%s%%;--hue:%u'><span>%s</span>",
              buffer->placement == RXJ_SCRATCH_IN_ARENA ? " scratch" : "",
              share(c, (int64_t)buffer->first, steps),
              share(c, (int64_t)(buffer->last + 1 - buffer->first), steps),
              share(c, buffer->offset, whole->top), share(c, buffer->bytes, whole->top),
              hue_of(buffer->bytes), rxj_escaped(c, buffer->var->name));
    write_card(p, buffer);
    RXJ_WRITE(p, "</div>\n");
}

static void open_pane(rxj_page *p, const char *kind, const char *title, int64_t bytes) {
    RXJ_WRITE(p,
              "<div class='pane %s' data-bytes=%" PRId64 "><span class=title>%s</span>"
              "<div class=ticks></div><div class=clip><div class=canvas>\n",
              kind, rxj_max(bytes, 1), title);
}

static void close_pane(rxj_page *p, const chart *whole) {
    RXJ_WRITE(p, "<div class=peak style='left:%s%%'></div></div></div></div>\n",
              share(p->c, (int64_t)(2 * whole->peak_step + 1), (int64_t)(2 * whole->step_count)));
}

static void write_offsets(rxj_page *p, const rxj_func_plan *func, const chart *whole) {
    open_pane(p, "offsets", "offset in the arena", whole->top);
    for (size_t i = 0; i < func->buffers.count; i++)
        if (rxj_is_in_arena(&func->buffers.at[i]))
            write_rectangle(p, whole, &func->buffers.at[i]);
    if (p->plan->lower_bound_bytes < whole->top)
        RXJ_WRITE(p, "<div class=bound style='bottom:%s%%'>lower bound</div>\n",
                  share(p->c, p->plan->lower_bound_bytes, whole->top));
    close_pane(p, whole);
}

static void write_curve(rxj_page *p, const chart *whole) {
    int64_t peak = whole->alive[whole->peak_step];
    open_pane(p, "alive", "bytes alive", peak);
    RXJ_WRITE(p, "<svg viewBox='0 0 %zu 100' preserveAspectRatio=none><path d='M0 100",
              whole->step_count);
    for (size_t step = 0; step <= whole->step_count; step++)
        if (step == 0 || whole->alive[step] != whole->alive[step - 1])
            RXJ_WRITE(p, "H%zuV%s", step, share(p->c, peak - whole->alive[step], peak));
    RXJ_WRITE(p, "'/></svg>\n");
    close_pane(p, whole);
}

void rxj_write_chart(rxj_page *p, const rxj_func_plan *func) {
    chart whole = chart_of(p->c, func);
    if (!whole.buffer_count) {
        RXJ_WRITE(p, "<p>Nothing of this function is in the arena.</p>\n");
        return;
    }
    RXJ_WRITE(p, "<p>%s, with %s alive at the peak (step %zu, dashed)</p>\n",
              rxj_counted(p->c, whole.buffer_count, "buffer"),
              rxj_rounded_bytes(p->c, whole.alive[whole.peak_step]), whole.peak_step);
    RXJ_WRITE(p, "<figure data-steps=%zu>\n", whole.step_count);
    write_offsets(p, func, &whole);
    write_curve(p, &whole);
    RXJ_WRITE(p,
              "<figcaption>Steps run across. Equal sizes share a colour, and scratch is striped. "
              "Point at a buffer for details, drag to zoom in, double-click to zoom out."
              "</figcaption></figure>\n");
}
