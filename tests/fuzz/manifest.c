/* A library's manifest, and the command's arithmetic on the dimensions in it.
 *
 * A manifest is part of a library's machine code and is trusted with it, so it has no length to
 * check against. The input therefore chooses among well-formed ones: each of its lines is a number
 * or a text, taken in the order of the grammar in runtime/library.h. */
#include "cli/sizes.h"
#include "runtime/library.h"
#include "tests/fuzz/fuzz.h"

enum { LONGEST_LIST = 4, DEEPEST_TUPLE = 3 };

typedef struct writer {
    char *lines;
    FILE *manifest;
    FILE *trace; /* of all that the public description should then give */
} writer;

static const char *next_line(writer *w) {
    return w->lines ? strsep(&w->lines, "\n") : "";
}

static int64_t put(writer *w, int64_t value) {
    fwrite(&value, sizeof value, 1, w->manifest);
    return value;
}

static int64_t below(writer *w, uint64_t limit) {
    return put(w, (int64_t)(strtoull(next_line(w), NULL, 10) % limit));
}

static const char *text(writer *w) {
    const char *line = next_line(w);
    fwrite(line, strlen(line) + 1, 1, w->manifest);
    return line;
}

static void names(writer *w) {
    for (int64_t i = below(w, LONGEST_LIST); i > 0; i--)
        text(w);
}

static void dtype(writer *w) {
    fprintf(w->trace, "%d ", (int)below(w, 256));
    fprintf(w->trace, "%d ", (int)below(w, 256));
    fprintf(w->trace, "%d ", (int)below(w, 65536));
}

static void number(writer *w) {
    fprintf(w->trace, "%lld ", (long long)put(w, strtoll(next_line(w), NULL, 10)));
}

static void dimension(writer *w) {
    number(w);
    number(w);
    fprintf(w->trace, "%s ", text(w));
}

static void alias(writer *w) {
    below(w, 2);
    below(w, 2);
    fputs(text(w), w->trace);
}

static void parameter(writer *w, int depth) {
    fprintf(w->trace, "%s ", text(w));
    int64_t kind = below(w, depth < DEEPEST_TUPLE ? RXJ_TUPLE + 1 : RXJ_TUPLE);
    dtype(w);
    int64_t count = below(w, LONGEST_LIST);
    fprintf(w->trace, "%d %d %d ", (int)kind, (int)count, (int)below(w, 2));
    for (int64_t i = below(w, 2) ? put(w, count) : 0; i > 0; i--)
        (kind == RXJ_TUPLE ? alias : dimension)(w);
    for (int64_t i = kind == RXJ_TUPLE ? put(w, count) : 0; i > 0; i--)
        parameter(w, depth + 1);
    if (!below(w, 2))
        return;
    put(w, 0);
    dtype(w);
    for (int64_t i = below(w, LONGEST_LIST); i > 0; i--)
        number(w);
}

static void entry(writer *w) {
    fprintf(w->trace, "%s ", text(w));
    int64_t inputs = below(w, LONGEST_LIST);
    below(w, 2);
    int64_t weights = (int64_t)(strlen(next_line(w)) % LONGEST_LIST);
    fprintf(w->trace, "%d %d ", (int)inputs, (int)weights);
    for (int64_t i = put(w, inputs + weights); i > 0; i--)
        parameter(w, 0);
    fputc(0, w->manifest); /* an empty fingerprint */
    put(w, 0);             /* and no collectives */
}

static void manifest(writer *w) {
    for (int list = 0; list < 5; list++)
        names(w);
    number(w);
    put(w, 0); /* one for CUDA would load its runtime */
    for (int64_t i = below(w, LONGEST_LIST); i > 0; i--)
        entry(w);
}

static void trace_dtype(FILE *out, DLDataType type) {
    fprintf(out, "%d %d %d ", type.code, type.bits, type.lanes);
}

static void trace_parameter(FILE *out, const rxj_parameter *p) {
    fprintf(out, "%s ", p->name);
    trace_dtype(out, p->dtype);
    fprintf(out, "%d %d %d ", p->kind, p->count, p->may_be_written);
    for (int i = 0; p->dims && i < p->count; i++)
        fprintf(out, "%lld %lld %s ", (long long)p->dims[i].size, (long long)p->dims[i].bound,
                p->dims[i].text);
    for (int i = 0; p->fields && i < p->count; i++)
        fputs(p->fields[i]->alias ? p->fields[i]->alias : "", out);
    for (int i = 0; p->fields && i < p->count; i++)
        trace_parameter(out, p->fields[i]);
    if (p->attached)
        trace_dtype(out, p->attached->dtype);
    for (int i = 0; p->attached && i < p->attached->ndim; i++)
        fprintf(out, "%lld ", (long long)p->attached->shape[i]);
}

static void choose_sizes(const rxj_function *function) {
    signature opened = open_signature(function);
    options asked = {.dims = &(chosen_size){"n", INT32_MAX}, .dim_count = 1};
    for (size_t i = 0; i < opened.count; i++) {
        for (int axis = 0; axis < opened.parameters[i]->count; axis++) {
            int64_t size = 0;
            if (choose_size(&opened, &asked, opened.parameters[i], axis, &size))
                require(size >= 0, "a negative size was chosen");
        }
    }
    release_signature(&opened);
}

static void require_trace(const rxj_executable *executable, const char *expected) {
    rxj_text found = {0};
    FILE *out = need(open_memstream(&found.data, &found.size));
    fprintf(out, "%lld ", (long long)rxj_executable_arena_bytes(executable));
    const rxj_function *function = NULL;
    for (size_t f = 0; (function = rxj_executable_function(executable, f)); f++) {
        fprintf(out, "%s %zu %zu ", function->name, function->input_count, function->weight_count);
        for (size_t i = 0; i < function->input_count + function->weight_count; i++)
            trace_parameter(out, function->parameters[i]);
        choose_sizes(function);
    }
    fclose(out);
    require(strcmp(found.data, expected) == 0, "the manifest is misread");
    rxj_text_release(&found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *lines = need(strndup((const char *)data, size));
    rxj_text written = {0}, trace = {0};
    writer w = {lines, need(open_memstream(&written.data, &written.size)),
                need(open_memstream(&trace.data, &trace.size))};
    manifest(&w);
    fclose(w.manifest);
    fclose(w.trace);

    void (*functions[2 * LONGEST_LIST])(void) = {0}, (*imports[LONGEST_LIST])(void) = {0};
    rxj_library library = {"",        RXJ_ABI_VERSION,      written.data,
                           functions, (const void *[]){""}, imports};
    memcpy(library.magic, RXJ_MAGIC, sizeof library.magic);
    rxj_executable *executable = NULL;
    rxj_status status = rxj_executable_load(&library, NULL, 0, &executable);
    if (!status)
        require_trace(executable, trace.data);
    rxj_status_release(status);
    rxj_executable_release(executable);
    rxj_text_release(&written);
    rxj_text_release(&trace);
    free(lines);
    return 0;
}
