#include "runtime/cpu_features.h"

#include <string.h>
#include <sys/auxv.h>

bool rxj_cpu_has(const char *feature) {
#ifdef __x86_64__
    __builtin_cpu_init(); /* a host's constructor may load a library */
#define HAS(name) (strcmp(feature, name) == 0 && __builtin_cpu_supports(name))
    return HAS("popcnt") || HAS("ssse3") || HAS("sse4.2") || HAS("avx2") || HAS("fma") ||
           HAS("bmi") || HAS("bmi2") || HAS("f16c") || HAS("lzcnt") || HAS("movbe") ||
           HAS("avx512f") || HAS("avx512bw") || HAS("avx512cd") || HAS("avx512dq") ||
           HAS("avx512vl") || HAS("avxvnni") || HAS("avx512vnni") || HAS("avx512bf16");
#elif defined(__aarch64__)
    unsigned long halves = HWCAP_FPHP | HWCAP_ASIMDHP;
    return (strcmp(feature, "fullfp16") == 0 && (getauxval(AT_HWCAP) & halves) == halves) ||
           (strcmp(feature, "dotprod") == 0 && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) ||
           (strcmp(feature, "bf16") == 0 && (getauxval(AT_HWCAP2) & HWCAP2_BF16));
#else
    return !feature;
#endif
}
