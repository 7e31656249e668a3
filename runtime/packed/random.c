/* The instance's stream of keys, from which compiled code makes random numbers. */
#include "runtime/instance.h"
#include "runtime/packed/packed.h"

/* The finaliser of Steele, Lea and Flood's SplitMix64. */
static uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

void rxj_instance_seed(rxj_instance *instance, uint64_t seed) {
    instance->random_state = mix(seed);
}

/* Its argument is the operator's own seed. */
rxj_status rxj_random_key(void *data, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)data;
    (void)count;
    instance->random_state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t key = mix(mix(instance->random_state) + (uint64_t)args[0].integer);
    return rxj_return(instance, &(rxj_value){RXJ_INTEGER, .integer = (int64_t)key});
}
