/* Made-up arguments, for --random-inputs. */
#pragma once

#include "options.h"
#include "signature.h"

/* Makes an array for `parameter`, whose values depend only on its name, dtype and shape.
 * The caller releases `*out`, which starts zeroed, in any case. */
bool make_up(const signature *opened, const options *asked, const rxj_parameter *parameter,
             DLTensor *out);

void release_made_up(DLTensor *array);
