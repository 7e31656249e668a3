/* Source positions as people read them. */
#include "ir/containers.h"

/* How much of a line is shown on each side of the caret, and without one: it can be megabytes. */
enum { SHOWN_BYTES = 60, LINE_BYTES = 100 };

/* So can a name or a type that a message quotes. */
enum { MESSAGE_BYTES = 1000 };

static const char byte_order_mark[] = "\xEF\xBB\xBF";

void rxj_set_source(rxj_context *c, const char *name, const char *text, size_t size) {
    RXJ_VEC(size_t) starts = {0};
    RXJ_PUSH(c, starts, rxj_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0);
    for (size_t i = 0; i < size && (i += strcspn(text + i, "\r\n")) < size; i++)
        if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n'))
            RXJ_PUSH(c, starts, i + 1);
    c->source =
        RXJ_NEW(c, rxj_source, rxj_format(c, "%s", name), text, size, starts.at, starts.count);
}

rxj_loc rxj_name_place(rxj_context *c, const char *name) {
    rxj_source *source = (rxj_source *)c->source;
    source->places = (const char **)rxj_reserve(c, (void *)source->places, source->place_count, 1,
                                                &source->place_capacity, sizeof *source->places);
    source->places[source->place_count] = rxj_format(c, "%s", name);
    return source->size + 2 + source->place_count++;
}

typedef struct rxj_source_file source_file;

static source_file file_at(const rxj_source *source, size_t index) {
    return source->file_count ? source->files[index] : (source_file){source->name};
}

void rxj_join_sources(rxj_context *c, const rxj_source *const *sources, size_t count,
                      rxj_source_shift *shifts) {
    rxj_string name = {0}, text = {0};
    for (size_t i = 0; i < count; i++) {
        shifts[i] = (rxj_source_shift){sources[i]->size + 2, text.count};
        rxj_appendf(c, &name, "%s%s", i ? " + " : "", sources[i]->name);
        rxj_append_bytes(c, &text, sources[i]->text, sources[i]->size);
        rxj_append(c, &text, "\n");
    }
    rxj_set_source(c, name.at, text.at, text.count);
    rxj_source *joined = (rxj_source *)c->source;
    RXJ_VEC(source_file) files = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t f = 0; f == 0 || f < sources[i]->file_count; f++) {
            source_file file = file_at(sources[i], f);
            RXJ_PUSH(c, files,
                     (source_file){file.name, file.start + shifts[i].of_text,
                                   file.first_place + joined->place_count});
        }
        shifts[i].of_places = text.count - sources[i]->size + joined->place_count;
        for (size_t p = 0; p < sources[i]->place_count; p++)
            rxj_name_place(c, sources[i]->places[p]);
    }
    joined->files = files.at;
    joined->file_count = files.count;
}

static source_file file_of(const rxj_source *source, rxj_loc loc) {
    bool is_place = loc >= source->size + 2;
    size_t index = 0;
    while (index + 1 < source->file_count &&
           (is_place ? source->files[index + 1].first_place <= loc - source->size - 2
                     : source->files[index + 1].start < loc))
        index++;
    return file_at(source, index);
}

const char *rxj_place_name(rxj_context *c, rxj_loc loc) {
    size_t first = c->source->size + 2;
    return loc >= first && loc - first < c->source->place_count ? c->source->places[loc - first]
                                                                : NULL;
}

static size_t line_of(const rxj_source *source, size_t offset) {
    size_t low = 0, high = source->line_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(source->line_starts[middle] <= offset ? &low : &high) = middle;
    }
    return low;
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

const char *rxj_where(rxj_context *c, rxj_loc loc) {
    const rxj_source *source = c->source;
    if (!loc)
        return source->name;
    source_file file = file_of(source, loc);
    if (rxj_place_name(c, loc))
        return rxj_format(c, "%s: %s", file.name, rxj_place_name(c, loc));
    size_t line = line_of(source, loc - 1), column = 1;
    for (size_t i = source->line_starts[line]; i < loc - 1; i++)
        column += !continues_character(source->text[i]);
    return rxj_format(c, "%s:%zu:%zu", file.name, line - line_of(source, file.start) + 1, column);
}

static const char *shown_text(rxj_context *c, const char *text, size_t size) {
    size_t shown = size < LINE_BYTES ? size : LINE_BYTES;
    while (shown && shown < size && continues_character(text[shown]))
        shown--;
    char *copy = rxj_format(c, "%.*s%s", (int)shown, text, shown < size ? "..." : "");
    for (char *byte = copy; *byte; byte++)
        if ((unsigned char)*byte < ' ')
            *byte = *byte == '\t' ? ' ' : '?';
    return copy;
}

rxj_source_line rxj_line_at(rxj_context *c, rxj_loc loc) {
    const rxj_source *source = c->source;
    const char *file = rxj_format(c, "%s", file_of(source, loc).name);
    const char *place = rxj_place_name(c, loc);
    if (place)
        return (rxj_source_line){file, 0, shown_text(c, place, strlen(place))};
    size_t line = line_of(source, loc - 1), size = 0;
    const char *text = source->text + source->line_starts[line];
    text += strspn(text, " \t");
    while (size <= LINE_BYTES && !strchr("\r\n", text[size]))
        size++;
    size_t first = line_of(source, file_of(source, loc).start);
    return (rxj_source_line){file, line - first + 1, shown_text(c, text, size)};
}

static void show_line(rxj_context *c, rxj_string *out, size_t offset) {
    const char *at = c->source->text + offset;
    const char *line = c->source->text + c->source->line_starts[line_of(c->source, offset)];
    const char *first = at - line > SHOWN_BYTES ? at - SHOWN_BYTES : line, *last = at;
    while (first < at && continues_character(*first))
        first++;
    while (*last && *last != '\n' && *last != '\r' &&
           (last - at < SHOWN_BYTES || continues_character(*last)))
        last++;
    rxj_append(c, out, first > line ? "\n..." : "\n");
    for (const char *byte = first; byte < last; byte++)
        rxj_append_bytes(c, out, (unsigned char)*byte < ' ' && *byte != '\t' ? "?" : byte, 1);
    rxj_append(c, out, *last && *last != '\n' && *last != '\r' ? "..." : "");
    rxj_append(c, out, first > line ? "\n   " : "\n");
    for (const char *byte = first; byte < at; byte++)
        if (!continues_character(*byte))
            rxj_append(c, out, *byte == '\t' ? "\t" : " ");
    rxj_append(c, out, "^");
}

const char *rxj_diagnostic(rxj_context *c, rxj_loc loc, const char *severity, const char *message) {
    size_t first_line = strcspn(message, "\n");
    size_t shown = first_line < MESSAGE_BYTES ? first_line : MESSAGE_BYTES;
    while (shown && continues_character(message[shown]))
        shown--;
    rxj_string out = {0};
    rxj_appendf(c, &out, "%s: %s: %.*s%s", rxj_where(c, loc), severity, (int)shown, message,
                shown < first_line ? "..." : "");
    if (loc && !rxj_place_name(c, loc))
        show_line(c, &out, loc - 1);
    rxj_append(c, &out, message + first_line);
    return out.at;
}
