/* Cuts a long function into pieces, since LLVM's time grows faster than a function's length, and
 * its frame would grow past any stack.
 *
 * Host code only jumps forwards, so the function can call each piece once, in order:
 *
 *   frame = rxj_rt_frame(bytes)
 *   label = piece(..., frame, label)    and so on, for each
 *   return label
 *
 * A piece starts at the block that has the label, and returns the label to go on at. It hands on a
 * label that is not its own, as 0 and 1, the function's statuses, never are. The frame holds what
 * was on the stack, and each value that is used in a later piece. */
#include "codegen/host/host.h"

#include <llvm-c/Target.h>

enum {
    PIECE_INSTRUCTIONS = 1024,
    WHOLE_INSTRUCTIONS = 2 * PIECE_INSTRUCTIONS,
    WHOLE_STACK_BYTES = 8 << 10,
    FIRST_LABEL = 2,
};

/* A piece's parameters after those of an rxj_native. */
enum { FRAME_PARAM = 4, LABEL_PARAM, PARAM_COUNT };

/* The place in the frame of a value, or of what an alloca points to. */
typedef struct home {
    size_t offset;
    LLVMValueRef fetched; /* the latest copy */
} home;

typedef struct cutter {
    rxj_emitter e; /* its function is the current piece */
    LLVMValueRef whole;
    rxj_values pieces;
    size_t length; /* of the current piece */
    int64_t next_label;
    size_t frame_bytes;
    rxj_map homes;  /* by value */
    rxj_map moved;  /* by old block, the new one that its first instruction is in */
    rxj_map labels; /* by new block */
    rxj_values jumps;
} cutter;

/* In order. The list stays as it is while they are moved. */
static rxj_values instructions_of(rxj_context *c, LLVMValueRef function) {
    rxj_values all = {0};
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
            RXJ_PUSH(c, all, i);
    return all;
}

static LLVMValueRef function_of(LLVMValueRef instruction) {
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

static size_t bytes_of(const rxj_emitter *e, LLVMValueRef value) {
    LLVMTypeRef type = LLVMIsAAllocaInst(value) ? LLVMGetAllocatedType(value) : LLVMTypeOf(value);
    return (size_t)rxj_round_up(
        (int64_t)LLVMABISizeOfType(LLVMGetModuleDataLayout(e->module), type), sizeof(int64_t));
}

static bool is_short(const rxj_emitter *e, rxj_values instructions) {
    size_t stack_bytes = 0;
    RXJ_EACH (instruction, instructions)
        stack_bytes += LLVMIsAAllocaInst(instruction) ? bytes_of(e, instruction) : 0;
    return instructions.count <= WHOLE_INSTRUCTIONS && stack_bytes <= WHOLE_STACK_BYTES;
}

/* Then no block needs to know where it is entered from. */
static void demote_phi(rxj_emitter *e, LLVMValueRef phi) {
    LLVMValueRef cell = rxj_stack_array(e, LLVMTypeOf(phi), 1, "");
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMPositionBuilderBefore(e->b, LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(phi, i)));
        LLVMBuildStore(e->b, LLVMGetIncomingValue(phi, i), cell);
    }
    LLVMPositionBuilderBefore(e->b, phi);
    LLVMReplaceAllUsesWith(phi, LLVMBuildLoad2(e->b, LLVMTypeOf(phi), cell, ""));
    LLVMInstructionEraseFromParent(phi);
}

/* ---- Values ---- */

static LLVMValueRef in_frame(rxj_emitter *e, LLVMValueRef piece, const home *place) {
    LLVMValueRef offset = rxj_i64(e, (int64_t)place->offset);
    return LLVMBuildGEP2(e->b, LLVMInt8TypeInContext(e->unit->llvm),
                         LLVMGetParam(piece, FRAME_PARAM), &offset, 1, "");
}

/* A value is stored there as soon as it is computed. */
static home *home_of(cutter *k, LLVMValueRef value) {
    rxj_emitter *e = &k->e;
    home *place = rxj_get(&k->homes, value);
    if (place)
        return place;
    place = RXJ_NEW(e->c, home, k->frame_bytes);
    rxj_put(e->c, &k->homes, value, place);
    k->frame_bytes += bytes_of(e, value);
    if (!LLVMIsAAllocaInst(value)) {
        LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b);
        LLVMPositionBuilderBefore(e->b, LLVMGetNextInstruction(value));
        LLVMBuildStore(e->b, value, in_frame(e, function_of(value), place));
        LLVMPositionBuilderAtEnd(e->b, here);
    }
    return place;
}

/* What stands for an operand at the end of the current block. */
static LLVMValueRef reach(cutter *k, LLVMValueRef operand) {
    rxj_emitter *e = &k->e;
    for (unsigned i = 0; i < FRAME_PARAM; i++)
        if (operand == LLVMGetParam(k->whole, i))
            return LLVMGetParam(e->function, i);
    if (!LLVMIsAInstruction(operand) || function_of(operand) == e->function)
        return operand;
    home *place = home_of(k, operand);
    if (place->fetched && LLVMGetInstructionParent(place->fetched) == LLVMGetInsertBlock(e->b))
        return place->fetched;
    place->fetched = in_frame(e, e->function, place);
    if (!LLVMIsAAllocaInst(operand))
        place->fetched = LLVMBuildLoad2(e->b, LLVMTypeOf(operand), place->fetched, "");
    return place->fetched;
}

/* ---- Control ---- */

/* Makes `block` a place where its piece can start. */
static LLVMValueRef label_of(cutter *k, LLVMBasicBlockRef block) {
    LLVMValueRef label = rxj_get(&k->labels, block);
    if (label)
        return label;
    label = rxj_i32(&k->e, k->next_label++);
    rxj_put(k->e.c, &k->labels, block, label);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(block));
    LLVMAddCase(LLVMGetBasicBlockTerminator(entry), label, block);
    return label;
}

static void begin_piece(cutter *k) {
    rxj_emitter *e = &k->e;
    size_t size = 0;
    const char *name = LLVMGetValueName2(k->whole, &size);
    rxj_begin_function(e, rxj_format(e->c, "piece%zu.%.*s", k->pieces.count, (int)size, name),
                       e->i32, (LLVMTypeRef[]){e->ptr, e->ptr, e->i64, e->ptr, e->ptr, e->i32},
                       PARAM_COUNT);
    rxj_leave_unoptimised(e->function);
    RXJ_PUSH(e->c, k->pieces, e->function);
    k->length = 0;
    LLVMValueRef label = LLVMGetParam(e->function, LABEL_PARAM);
    LLVMBasicBlockRef elsewhere = rxj_new_block(e, "elsewhere");
    LLVMBuildSwitch(e->b, label, elsewhere, 1);
    rxj_position_at(e, elsewhere);
    LLVMBuildRet(e->b, label);
}

static void cut_here(cutter *k) {
    rxj_emitter *e = &k->e;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->b);
    begin_piece(k);
    LLVMBasicBlockRef after = rxj_new_block(e, "");
    LLVMPositionBuilderAtEnd(e->b, before);
    LLVMBuildRet(e->b, label_of(k, after));
    LLVMPositionBuilderAtEnd(e->b, after);
}

static void move_instruction(cutter *k, LLVMValueRef instruction) {
    rxj_emitter *e = &k->e;
    LLVMBasicBlockRef old = LLVMGetInstructionParent(instruction);
    if (!rxj_get(&k->moved, old)) {
        rxj_position_at(e, rxj_new_block(e, ""));
        rxj_put(e->c, &k->moved, old, LLVMGetInsertBlock(e->b));
    }
    if (LLVMIsAAllocaInst(instruction))
        return;
    if (k->length++ == PIECE_INSTRUCTIONS)
        cut_here(k);
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++)
        LLVMSetOperand(instruction, i, reach(k, LLVMGetOperand(instruction, i)));
    LLVMInstructionRemoveFromParent(instruction);
    LLVMInsertIntoBuilder(e->b, instruction);
    if (LLVMIsATerminatorInst(instruction))
        RXJ_PUSH(e->c, k->jumps, instruction);
}

/* A jump to another piece goes to an exit, which `exits` has by the jump's target. */
static void redirect(cutter *k, LLVMValueRef jump, rxj_map *exits) {
    rxj_emitter *e = &k->e;
    e->function = function_of(jump);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(jump); i++) {
        LLVMBasicBlockRef target = rxj_get(&k->moved, LLVMGetSuccessor(jump, i));
        LLVMBasicBlockRef way = rxj_get(exits, target);
        if (LLVMGetBasicBlockParent(target) == e->function) {
            way = target;
        } else if (!way || LLVMGetBasicBlockParent(way) != e->function) {
            rxj_put(e->c, exits, target, way = rxj_new_block(e, "exit"));
            LLVMPositionBuilderAtEnd(e->b, way);
            LLVMBuildRet(e->b, label_of(k, target));
        }
        LLVMSetSuccessor(jump, i, way);
    }
}

static void call_pieces(cutter *k, LLVMValueRef label) {
    rxj_emitter *e = &k->e;
    e->function = k->whole;
    while (LLVMGetFirstBasicBlock(k->whole))
        LLVMDeleteBasicBlock(LLVMGetFirstBasicBlock(k->whole));
    rxj_position_at(e, rxj_new_block(e, "entry"));
    e->failed = rxj_new_block(e, "failed");
    LLVMValueRef holder = rxj_stack_bytes(e, sizeof(rxj_value), "holder");
    rxj_try(e, rxj_call_extern(e, "rxj_rt_frame", e->i32,
                               RXJ_VALUES(e->env, rxj_i64(e, (int64_t)k->frame_bytes), holder)));
    LLVMValueRef args[PARAM_COUNT];
    LLVMGetParams(k->whole, args);
    args[FRAME_PARAM] = rxj_load_member(e, e->ptr, holder, offsetof(rxj_value, tensor.data));
    args[LABEL_PARAM] = label;
    RXJ_EACH (piece, k->pieces)
        args[LABEL_PARAM] = rxj_call_function(e, piece, (rxj_values){args, PARAM_COUNT});
    rxj_release_values(e, holder, 1);
    LLVMBuildRet(e->b, args[LABEL_PARAM]);
    rxj_position_at(e, e->failed);
    LLVMBuildRet(e->b, rxj_i32(e, 1));
}

void rxj_split_long_function(rxj_emitter *e) {
    rxj_values instructions = instructions_of(e->c, e->function);
    if (is_short(e, instructions))
        return;
    RXJ_EACH (instruction, instructions)
        if (LLVMIsAPHINode(instruction))
            demote_phi(e, instruction);
    instructions = instructions_of(e->c, e->function);
    cutter k = {*e, e->function, .next_label = FIRST_LABEL};
    begin_piece(&k);
    RXJ_EACH (instruction, instructions)
        move_instruction(&k, instruction);
    rxj_map exits = {0};
    RXJ_EACH (jump, k.jumps)
        redirect(&k, jump, &exits);
    call_pieces(&k, label_of(&k, rxj_get(&k.moved, LLVMGetEntryBasicBlock(k.whole))));
}
