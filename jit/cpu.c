/* Code for a named CPU is tuned for it, but uses only the instructions of its level. That makes
 * what a library needs a short list, which the loader checks exactly. */
#include "jit/cpu.h"

#include <unistd.h>

#define V2 "popcnt ssse3 sse4.2"
#define V3 V2 " avx2 fma bmi bmi2 f16c lzcnt movbe"
#define V4 V3 " avx512f avx512bw avx512cd avx512dq avx512vl"
#define VNNI V4 " avx512vnni"

/* LLVM ends the process on a name that it does not know, and its C API cannot list them. */
static const struct level {
    const char *arch, *name, *needs;
    int64_t vector_bytes, vector_registers;
    const char *cpus;
} levels[] = {
    {"x86_64", "x86-64", "", 16, 16, "generic x86-64 core2"},
    {"x86_64", "x86-64-v2", V2, 16, 16,
     "x86-64-v2 nehalem westmere sandybridge ivybridge silvermont goldmont tremont btver2"},
    {"x86_64", "x86-64-v3", V3, 32, 16, "x86-64-v3 haswell broadwell skylake znver1 znver2 znver3"},
    {"x86_64", "x86-64-v3", V3 " avxvnni", 32, 16,
     "alderlake raptorlake meteorlake arrowlake sierraforest"},
    {"x86_64", "x86-64-v4", V4, 64, 32, "x86-64-v4 skylake-avx512"},
    {"x86_64", "x86-64-v4", VNNI, 64, 32,
     "cascadelake icelake-client icelake-server tigerlake rocketlake"},
    {"x86_64", "x86-64-v4", VNNI " avx512bf16", 64, 32,
     "cooperlake sapphirerapids emeraldrapids graniterapids znver4 znver5"},
    {"aarch64", "generic", "", 16, 32, "generic cortex-a53 cortex-a57 cortex-a72"},
    {"aarch64", "generic", "fullfp16 dotprod", 16, 32,
     "cortex-a55 cortex-a76 cortex-a78 cortex-x1 neoverse-n1 apple-m1"},
    {"aarch64", "generic", "fullfp16 dotprod bf16", 16, 32,
     "neoverse-n2 neoverse-v1 neoverse-v2 ampere1 apple-m2 apple-m3"},
};

/* What gives each dot instruction to vectors of a size. */
static const struct {
    rxj_dot_feature dot;
    int64_t vector_bytes;
    const char *feature;
} dots[] = {
    {RXJ_PMADDWD, 16, "sse2"},         {RXJ_PMADDUBSW, 16, "ssse3"},
    {RXJ_PMADDWD, 32, "avx2"},         {RXJ_PMADDUBSW, 32, "avx2"},
    {RXJ_VPDPBUSD, 32, "avxvnni"},     {RXJ_PMADDWD, 64, "avx512bw"},
    {RXJ_PMADDUBSW, 64, "avx512bw"},   {RXJ_VPDPBUSD, 64, "avx512vnni"},
    {RXJ_VDPBF16PS, 64, "avx512bf16"}, {RXJ_SDOT, 16, "dotprod"},
    {RXJ_BFDOT, 16, "bf16"},
};

static const char systems[] = "-linux-gnu -pc-linux-gnu -unknown-linux-gnu -linux-musl "
                              "-unknown-linux-musl";

static rxj_names words_of(rxj_context *c, const char *text) {
    rxj_names words = {0};
    for (; *text; text += strspn(text, " ")) {
        RXJ_PUSH(c, words, rxj_copy_text(c, text, strcspn(text, " ")));
        text += strlen(RXJ_LAST(words));
    }
    return words;
}

static bool has_feature(rxj_context *c, const char *features, const char *name) {
    return strstr(rxj_format(c, "%s,", features), rxj_format(c, "+%s,", name)) != NULL;
}

static unsigned dots_of(rxj_context *c, const rxj_cpu *cpu) {
    unsigned found = 0;
    for (size_t i = 0; i < RXJ_COUNT(dots); i++)
        if (dots[i].vector_bytes == cpu->machine.vector_bytes &&
            has_feature(c, cpu->features, dots[i].feature))
            found |= dots[i].dot;
    return found;
}

static const char *features_of(rxj_context *c, const struct level *level) {
    rxj_names needs = words_of(c, level->needs);
    const char *features = rxj_is(level->arch, "x86_64") ? "+sse2" : "+neon";
    RXJ_EACH (need, needs)
        features = rxj_format(c, "%s,+%s", features, need);
    return features;
}

static bool is_of(const char *triple, const struct level *level) {
    return rxj_starts_with(triple, level->arch);
}

static int64_t cache_bytes(int level, int64_t usual) {
    long bytes = sysconf(level);
    return bytes > 0 ? bytes : usual;
}

static const rxj_machine usual_caches = {.l1_bytes = 32 << 10, .l2_bytes = 512 << 10};

static rxj_cpu this_machine(rxj_context *c) {
    rxj_cpu cpu = {rxj_ask_llvm(c, LLVMGetDefaultTargetTriple), rxj_ask_llvm(c, LLVMGetHostCPUName),
                   rxj_ask_llvm(c, LLVMGetHostCPUFeatures), .runs_here = true};
    bool is_widest = has_feature(c, cpu.features, "avx512f");
    cpu.tuning = cpu.name;
    cpu.machine.vector_bytes = is_widest ? 64 : has_feature(c, cpu.features, "avx") ? 32 : 16;
    cpu.machine.vector_registers = is_widest || !rxj_starts_with(cpu.triple, "x86") ? 32 : 16;
    cpu.machine.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, usual_caches.l1_bytes);
    cpu.machine.l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, usual_caches.l2_bytes);
    cpu.machine.dots = dots_of(c, &cpu);
    return cpu;
}

static bool reaches(rxj_context *c, const rxj_cpu *cpu, const struct level *level) {
    rxj_names needs = words_of(c, level->needs);
    RXJ_EACH (need, needs)
        if (!has_feature(c, cpu->features, need))
            return false;
    return true;
}

/* For "native", the highest that `here` reaches. */
static const struct level *find_level(rxj_context *c, const char *triple, const char *name,
                                      const rxj_cpu *here) {
    const struct level *found = NULL;
    rxj_string known = {0};
    for (const struct level *level = levels; level < levels + RXJ_COUNT(levels); level++) {
        if (!is_of(triple, level) || !rxj_is_one_of(triple + strlen(level->arch), systems))
            continue;
        rxj_appendf(c, &known, " %s", level->cpus);
        if (rxj_is(name, "native") ? is_of(here->triple, level) && reaches(c, here, level)
                                   : rxj_is_one_of(name, level->cpus))
            found = level;
    }
    if (!known.count)
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT,
                               "the triple %s is not supported; it is x86_64 or aarch64, and then "
                               "one of: %s",
                               triple, systems));
    if (!found)
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT, "%s has no CPU named %s; there are:%s", triple,
                               name, known.at));
    return found;
}

const rxj_cpu *rxj_choose_cpu(rxj_context *c, const rxj_config *config) {
    rxj_cpu here = this_machine(c);

    if (!*config->triple && !*config->cpu)
        return rxj_copy(c, &here, sizeof here);
    const char *triple = *config->triple ? config->triple : here.triple,
               *name = *config->cpu ? config->cpu : "generic";
    const struct level *level = find_level(c, triple, name, &here);
    bool is_native = rxj_is(name, "native");
    rxj_cpu cpu = {rxj_format(c, "%s-unknown%s", level->arch, strstr(triple, "-linux")),
                   level->name,
                   features_of(c, level),
                   is_native ? here.name : rxj_format(c, "%s", name),
                   words_of(c, level->needs),
                   is_of(here.triple, level),
                   here.machine};
    cpu.machine.vector_bytes = level->vector_bytes;
    cpu.machine.vector_registers = level->vector_registers;
    cpu.machine.l1_bytes = (is_native ? here.machine : usual_caches).l1_bytes;
    cpu.machine.l2_bytes = (is_native ? here.machine : usual_caches).l2_bytes;
    cpu.machine.dots = dots_of(c, &cpu);
    return rxj_copy(c, &cpu, sizeof cpu);
}
