/* Matrix products by cuBLASLt. */
#pragma once

#include "runtime/cuda/gpu.h"

/* Makes the instance's handle, if the library is there. */
rxj_status rxj_open_matmuls(rxj_gpu *gpu);
void rxj_close_matmuls(rxj_gpu *gpu);

/* Queues or launches the product, unless the library cannot take it. */
rxj_status rxj_offer_matmul(rxj_gpu *gpu, const rxj_matmul *product, bool *is_taken);

/* Enqueues one that was taken. */
rxj_status rxj_enqueue_matmul(rxj_gpu *gpu, const rxj_matmul *product, rxj_cuda_stream stream);
