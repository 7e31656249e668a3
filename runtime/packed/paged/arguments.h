/* What a paged cache is made with, as both the compiler and the runtime must know it. */
#pragma once

#define RXJ_PAGED_CREATE "vm.builtin.paged_attention_kv_cache_create"

typedef enum rxj_paged_argument {
    RXJ_PAGED_SIZES,  /* a shape, by rxj_paged_size */
    RXJ_PAGED_LAYERS, /* a shape: the first, and one past the last */
    RXJ_PAGED_HEADS,
    RXJ_PAGED_KV_HEADS,
    RXJ_PAGED_KEY_SIZE,
    RXJ_PAGED_VALUE_SIZE,
    RXJ_PAGED_LAYER_KINDS,
    RXJ_PAGED_IS_DISAGGREGATED,
    RXJ_PAGED_ROPE_MODE,
    RXJ_PAGED_ROPE_SCALE,
    RXJ_PAGED_ROPE_THETA,
    RXJ_PAGED_ROPE_FACTORS, /* a tensor for LongRoPE, or anything else */
    RXJ_PAGED_DTYPE,        /* as a tensor's */
    RXJ_PAGED_APPEND,
    RXJ_PAGED_APPEND_LATENT,

    /* Each of these is a tuple: empty, or the name of a back end and a kernel. */
    RXJ_PAGED_RAGGED,
    RXJ_PAGED_PREFILL,
    RXJ_PAGED_DECODE,
    RXJ_PAGED_SLIDING_PREFILL,
    RXJ_PAGED_SLIDING_DECODE,
    RXJ_PAGED_TREE,
    RXJ_PAGED_RAGGED_TREE,
    RXJ_PAGED_LATENT_PREFILL,

    RXJ_PAGED_MERGES, /* a tuple of kernels */
    RXJ_PAGED_SPLIT,
    RXJ_PAGED_COPY_PAGE, /* not used: a page is copied whole, as bytes */
    RXJ_PAGED_READ,
    RXJ_PAGED_COMPACT,

    /* TVM ignores this one. The compiler may put two tuples here, each empty or by rxj_own_field:
     * for a cache without inline RoPE, and for one with it. */
    RXJ_PAGED_OWN,
} rxj_paged_argument;

#define RXJ_PAGED_BIT(argument) ((int64_t)1 << (argument))

typedef enum rxj_paged_size {
    RXJ_PAGED_SEQUENCES,
    RXJ_PAGED_TOKENS,
    RXJ_PAGED_CHUNK,
    RXJ_PAGED_PAGE_SIZE,
    RXJ_PAGED_HAS_WINDOWS,
    RXJ_PAGED_SIZE_COUNT,
} rxj_paged_size;

typedef enum rxj_rope_mode { RXJ_NO_ROPE, RXJ_ROPE_ON_APPEND, RXJ_ROPE_INLINE } rxj_rope_mode;

/* A local layer sees only the latest keys. */
typedef enum rxj_layer_kind {
    RXJ_FULL_LAYER = 0,
    RXJ_LATENT_LAYER = 1,
    RXJ_LOCAL_LAYER = 3,
} rxj_layer_kind;

/* schedule/paged/kernels.h has the kernels' parameters. */
typedef enum rxj_own_field {
    RXJ_OWN_PROVED, /* the bit of each argument that ours may stand in for */
    RXJ_OWN_ATTEND,
    RXJ_OWN_ANGLES, /* only with inline RoPE */
} rxj_own_field;
