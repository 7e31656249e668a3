#include "ir/footprint.h"

enum { MMA_ROWS = 16, MMA_COLUMNS = 8, ROW_BITS = 128, WORD_BITS = 32 };

rxj_footprint rxj_wmma_tile(char role, int64_t m) {
    return (rxj_footprint){role == 'b' ? RXJ_WMMA_DEPTH : m,
                           role == 'a' ? RXJ_WMMA_DEPTH : RXJ_WMMA_RESULTS / m};
}

/* A factor of float16 takes eight registers, whatever its shape. */
int64_t rxj_wmma_share(char role, int64_t m, DLDataType dtype) {
    rxj_footprint tile = rxj_wmma_tile(role, m);
    bool is_repeated = (role == 'a' || role == 'b') && dtype.code == kDLFloat;
    return is_repeated ? 16 : tile.rows * tile.columns / RXJ_WARP_THREADS;
}

static int64_t mma_share(rxj_expr *call, size_t position) {
    int64_t depth = rxj_is(call->intrinsic->c_name, "m16n8k16") ? 16 : 8;
    const int64_t elements[] = {(int64_t)MMA_ROWS * MMA_COLUMNS, MMA_ROWS * depth,
                                depth * MMA_COLUMNS};
    return elements[position] / RXJ_WARP_THREADS;
}

static rxj_footprint transfer_footprint(rxj_expr *call, size_t position) {
    char role = *(strchr(call->intrinsic->c_name, '.') + 1);
    int64_t m = call->args.at[2]->integer;
    if (position == rxj_is_intrinsic(call, RXJ_WMMA_STORE))
        return (rxj_footprint){1, rxj_wmma_share(role, m, rxj_operand(call, position)->dtype)};
    return rxj_laid_out(rxj_wmma_tile(role, m), call->args.at[3]->text);
}

rxj_footprint rxj_footprint_of(rxj_expr *call, size_t position) {
    DLDataType dtype = rxj_operand(call, position)->dtype;
    rxj_expr *const *args = call->args.at;
    switch (call->intrinsic->id) {
    case RXJ_MMA: return (rxj_footprint){1, mma_share(call, position)};
    case RXJ_WMMA:
        return (rxj_footprint){1, rxj_wmma_share("dabc"[position], args[4]->integer, dtype)};
    case RXJ_LOAD_MATRIX:
        return (rxj_footprint){1,
                               (position ? ROW_BITS : args[2]->integer * WORD_BITS) / dtype.bits};
    case RXJ_COPY_ASYNC: return (rxj_footprint){1, args[2]->integer * 8 / dtype.bits};
    default: return transfer_footprint(call, position);
    }
}
