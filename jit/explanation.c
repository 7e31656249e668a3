#include "jit/explanation.h"

#include <jansson.h>

/* ---- Text ---- */

enum { SHOWN_LINES = 8, HEADING_COLUMNS = 9 };

/* Writes each line of `text`, the first after `heading`. */
static void write_lines(rxj_context *c, rxj_string *out, const char *heading, const char *text) {
    for (size_t size = 0; *text; text += size + (text[size] == '\n'), heading = "") {
        size = strcspn(text, "\n");
        rxj_appendf(c, out, "  %-*s %.*s\n", HEADING_COLUMNS, heading, (int)size, text);
    }
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void write_source(rxj_context *c, rxj_string *out, rxj_source_lines lines) {
    size_t shown = lines.count > SHOWN_LINES + 1 ? SHOWN_LINES : lines.count;
    for (size_t i = 0; i < shown; i++) {
        rxj_source_line line = lines.at[i];
        write_lines(c, out, i ? "" : "source",
                    line.number
                        ? rxj_format(c, "%s:%zu: %s", file_name(line.file), line.number, line.text)
                        : line.text);
    }
    if (shown < lines.count)
        write_lines(c, out, "", rxj_format(c, "and %zu more", lines.count - shown));
}

static const char *calls_text(rxj_context *c, size_t count) {
    return rxj_format(c, "%zu call%s", count, count == 1 ? "" : "s");
}

static void write_kernel(rxj_context *c, rxj_string *out, const rxj_explanation *e) {
    rxj_appendf(c, out, "%s%s: %s", out->count ? "\n" : "", e->name,
                calls_text(c, e->calls ? e->calls : e->bind_calls));
    if (e->calls && e->bind_calls)
        rxj_appendf(c, out, ", and %s", calls_text(c, e->bind_calls));
    rxj_append(c, out, e->bind_calls ? " at bind time\n" : "\n");
    write_source(c, out, e->lines);
    RXJ_EACH (stage, e->report->stages) {
        write_lines(c, out, "stage", stage.definition ? stage.definition : "");
        write_lines(c, out, "plan", stage.plan);
    }
    for (size_t i = 0; i < e->declined.count; i++)
        write_lines(c, out, i ? "" : "declined",
                    rxj_format(c, "%s: %s", e->declined.at[i].what, e->declined.at[i].why));
}

rxj_string rxj_explanations_text(rxj_context *c, rxj_explanations all) {
    rxj_string out = {0};
    rxj_append(c, &out, all.count ? "" : "The module calls no kernel.\n");
    RXJ_EACH (e, all)
        write_kernel(c, &out, e);
    return out;
}

/* ---- JSON ---- */

static void release_json(void *json) {
    json_decref(json);
}

/* A file's name need not be UTF-8, as JSON must. */
static json_t *string_of(rxj_context *c, const char *text) {
    char *plain = rxj_format(c, "%s", text);
    for (char *byte = plain; *byte; byte++)
        if ((unsigned char)*byte > '~')
            *byte = '?';
    json_t *string = json_string(text);
    return string ? string : json_string(plain);
}

/* Takes over `item`. */
static json_t *append(rxj_context *c, json_t *parent, const char *key, json_t *item) {
    if (json_array_append_new(json_object_get(parent, key), item) != 0)
        rxj_throw(c, rxj_out_of_memory());
    return item;
}

static void set_text(rxj_context *c, json_t *object, const char *key, const char *text) {
    if (json_object_set_new(object, key, text ? string_of(c, text) : json_null()) != 0)
        rxj_throw(c, rxj_out_of_memory());
}

static void append_kernel(rxj_context *c, json_t *root, const rxj_explanation *e) {
    json_t *kernel =
        append(c, root, "kernels",
               json_pack("{s:n, s:I, s:I, s:[], s:[], s:[]}", "name", "calls", (json_int_t)e->calls,
                         "bind_calls", (json_int_t)e->bind_calls, "source", "stages", "declined"));
    set_text(c, kernel, "name", e->name);
    RXJ_EACH (line, e->lines) {
        json_t *number = line.number ? json_integer((json_int_t)line.number) : json_null();
        json_t *entry =
            append(c, kernel, "source", json_pack("{s:n, s:o}", "file", "line", number));
        set_text(c, entry, "file", line.file);
        set_text(c, entry, "text", line.text);
    }
    RXJ_EACH (stage, e->report->stages) {
        json_t *entry = append(c, kernel, "stages", json_object());
        set_text(c, entry, "definition", stage.definition);
        set_text(c, entry, "plan", stage.plan);
    }
    RXJ_EACH (note, e->declined) {
        json_t *entry = append(c, kernel, "declined", json_object());
        set_text(c, entry, "what", note.what);
        set_text(c, entry, "why", note.why);
    }
}

rxj_string rxj_explanations_json(rxj_context *c, rxj_explanations all) {
    void **held = rxj_defer(c, release_json);
    json_t *root = *held = json_pack("{s:[]}", "kernels");
    RXJ_EACH (e, all)
        append_kernel(c, root, e);
    size_t size = json_dumpb(root, NULL, 0, JSON_INDENT(1));
    rxj_string out = {rxj_alloc(c, size + 2, 1), size, size + 2};
    if (!size || json_dumpb(root, out.at, size, JSON_INDENT(1)) != size)
        rxj_throw(c, rxj_out_of_memory());
    rxj_append(c, &out, "\n");
    return out;
}
