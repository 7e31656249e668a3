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
    if (rxj_place_name(c, loc))
        return rxj_format(c, "%s: %s", source->name, rxj_place_name(c, loc));
    size_t line = line_of(source, loc - 1), column = 1;
    for (size_t i = source->line_starts[line]; i < loc - 1; i++)
        column += !continues_character(source->text[i]);
    return rxj_format(c, "%s:%zu:%zu", source->name, line + 1, column);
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
    const char *file = rxj_format(c, "%s", source->name);
    const char *place = rxj_place_name(c, loc);
    if (place)
        return (rxj_source_line){file, 0, shown_text(c, place, strlen(place))};
    size_t line = line_of(source, loc - 1), size = 0;
    const char *text = source->text + source->line_starts[line];
    text += strspn(text, " \t");
    while (size <= LINE_BYTES && !strchr("\r\n", text[size]))
        size++;
    return (rxj_source_line){file, line + 1, shown_text(c, text, size)};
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
