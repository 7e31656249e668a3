#include "ops/image.h"

rxj_image_layout rxj_layout_arg(rxj_definition *d, const char *name, const char *first_two,
                                size_t spatial, const rxj_image_layout *otherwise) {
    const char *usual = rxj_format(d->c, "%s%s", first_two, &"DHW"[RXJ_MAX_SPATIAL_AXES - spatial]);
    bool is_given = name && rxj_arg(d, name);
    if (!is_given && otherwise)
        return *otherwise;
    const char *given = is_given ? rxj_text_arg(d, name) : usual;
    rxj_image_layout layout = {strlen(usual)};
    if (strlen(given) != layout.rank || strspn(usual, given) != layout.rank)
        rxj_reject(d, "%s \"%s\" is not an order of the letters %s", name, given, usual);
    for (size_t i = 0; i < layout.rank; i++)
        layout.usual[i] = (size_t)(strchr(usual, given[i]) - usual);
    return layout;
}

rxj_exprs rxj_laid_out(rxj_definition *d, const rxj_image_layout *layout, rxj_exprs usual) {
    rxj_exprs own = {0};
    for (size_t i = 0; i < layout->rank; i++)
        RXJ_PUSH(d->c, own, usual.at[layout->usual[i]]);
    return own;
}

rxj_exprs rxj_in_usual_order(rxj_definition *d, const rxj_image_layout *layout, rxj_exprs own) {
    rxj_exprs usual = rxj_copy_exprs(d->c, own);
    for (size_t i = 0; i < layout->rank; i++)
        usual.at[layout->usual[i]] = own.at[i];
    return usual;
}

rxj_image rxj_image_of(rxj_definition *d, rxj_buffer *tensor, rxj_image_layout layout) {
    rxj_conform(d, tensor, rxj_list_repeat(d, NULL, layout.rank));
    return (rxj_image){tensor, layout, rxj_in_usual_order(d, &layout, tensor->shape)};
}

rxj_expr *rxj_pixel(rxj_definition *d, const rxj_image *image, rxj_exprs at) {
    return rxj_fetch(d, image->tensor, rxj_laid_out(d, &image->layout, at));
}

rxj_window rxj_window_arg(rxj_definition *d, rxj_exprs size) {
    size_t n = size.count;
    rxj_window w = {size, rxj_each_arg(d, "strides", n), rxj_each_arg(d, "dilation", n)};
    rxj_exprs padding = rxj_integers_arg(d, "padding");
    if (padding.count != 2 * n)
        padding = rxj_each_arg(d, "padding", n);
    w.before = rxj_list_part(d, padding, 0, n);
    w.after = rxj_list_part(d, padding, padding.count - n, padding.count);
    rxj_ensure_at_least(d, "a window's size", w.size, 1);
    rxj_ensure_at_least(d, "strides", w.strides, 1);
    rxj_ensure_at_least(d, "dilation", w.dilation, 1);
    for (size_t i = 0; i < n; i++)
        RXJ_PUSH(d->c, w.span, RXJ_INDEX(d, "(k - 1) * gap + 1", size.at[i], w.dilation.at[i]));
    return w;
}

rxj_exprs rxj_window_counts(rxj_definition *d, const rxj_window *w, rxj_exprs size) {
    rxj_exprs counts = {0};
    for (size_t i = 0; i < size.count; i++) {
        rxj_expr *n =
            RXJ_INDEX(d, "before + n + after", w->before.at[i], size.at[i], w->after.at[i]);
        rxj_ensure(d, RXJ_FORMULA(d, "span <= n", w->span.at[i], n),
                   "a window of {} does not fit a padded size of {}", RXJ_EXPRS(w->span.at[i], n));
        RXJ_PUSH(d->c, counts,
                 RXJ_INDEX(d, "(n - span) // step + 1", n, w->span.at[i], w->strides.at[i]));
    }
    return counts;
}

rxj_expr *rxj_group_size(rxj_definition *d, rxj_expr *channels, rxj_expr *groups) {
    rxj_ensure_at_least(d, "the number of groups", RXJ_EXPRS(groups), 1);
    rxj_ensure(d, RXJ_FORMULA(d, "n % groups == 0", channels, groups),
               "{} channels do not make {} groups", RXJ_EXPRS(channels, groups));
    return RXJ_INDEX(d, "n // groups", channels, groups);
}

rxj_image rxj_padded_image(rxj_definition *d, const rxj_image *image, rxj_exprs before,
                           rxj_exprs size, rxj_expr *fill) {
    rxj_context *c = d->c;
    bool is_needed = false;
    for (size_t i = 0; i < size.count; i++)
        is_needed |= !rxj_is_int(before.at[i], 0) ||
                     !rxj_prove_at_most(c, size.at[i], image->shape.at[RXJ_FIRST_SPATIAL_AXIS + i]);
    if (!is_needed)
        return *image;
    before = rxj_list_join(d, rxj_list_repeat(d, rxj_int(c, 0), RXJ_FIRST_SPATIAL_AXIS), before);
    size = rxj_list_splice(d, image->shape, RXJ_FIRST_SPATIAL_AXIS, size.count, size);
    return rxj_image_of(d,
                        rxj_padded(d, image->tensor, rxj_laid_out(d, &image->layout, before),
                                   rxj_laid_out(d, &image->layout, size), fill),
                        image->layout);
}
