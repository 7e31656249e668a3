/* A view's indices are held to its own shape, which may reach past the data that it shares with
 * its `owner`. Positions in that data count the view's elements. */
#pragma once

#include "ir/expr.h"

/* That each element of the view lies within the data, if it has any. */
rxj_expr *rxj_view_fits(rxj_context *c, rxj_buffer *view, rxj_buffer *owner);

rxj_expr *rxj_capacity_for(rxj_context *c, rxj_buffer *view, rxj_buffer *owner);

/* A vector, if the element's last index is one. */
rxj_expr *rxj_position_in_data(rxj_context *c, rxj_expr *element);

/* Whether the view has an index that moves its position. */
bool rxj_can_check_position(rxj_buffer *view);

/* `element`, which is at `position`, with a check of that in one of its indices. */
rxj_expr *rxj_check_position(rxj_context *c, rxj_expr *element, rxj_expr *position,
                             rxj_buffer *owner);
