/* A host that has MPI already, and gives relaxjit a communicator of its own: ranks 0 and 2 of three
 * are one world, and rank 1 is another. It sees only what a user's program does. */
#include <relaxjit/mpi.h>
#include <relaxjit/relaxjit.h>

#include <stdio.h>
#include <string.h>

enum { LENGTH = 5000 };

static const char source[] = "@R.function\n"
                             "def main(x: R.Tensor((5000,), 'float32')): return R.ccl.allreduce(x)";

static void require(const char *failure) {
    if (!failure || !*failure)
        return;
    fprintf(stderr, "%s\n", failure);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

#define CHECK(call) require(rxj_status_message(call))

static float sum_over(rxj_world *world, float own) {
    static float x[LENGTH];
    rxj_module *module = NULL;
    rxj_executable *executable = NULL;
    rxj_instance *instance = NULL;
    rxj_instance_options options = {.size = sizeof options, .threads = 1, .world = world};
    rxj_value input = {RXJ_TENSOR,
                       .tensor = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){LENGTH}}},
              result = {0};
    x[LENGTH - 1] = own;
    CHECK(rxj_module_parse(source, strlen(source), "sum.py", &module));
    CHECK(rxj_compile(module, NULL, &executable));
    CHECK(rxj_instance_create(executable, &options, &instance));
    CHECK(rxj_call(instance, rxj_executable_function(executable, 0), &input, 1, &result));
    float sum = ((const float *)result.tensor.data)[LENGTH - 1];
    rxj_value_release(&result);
    rxj_instance_release(instance);
    rxj_executable_release(executable);
    rxj_module_release(module);
    return sum;
}

int main(int argc, char **argv) {
    int rank = 0;
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

    rxj_communicator communicator;
    rxj_world *world = NULL;
    require(rxj_mpi_communicator(half, 1, &communicator));
    CHECK(rxj_world_create(&communicator, &world));
    require(rxj_world_rank(world) == rank / 2 ? NULL : "the rank is wrong");
    require(sum_over(world, (float)(1 << rank)) == (rank % 2 ? 2.0F : 5.0F) ? NULL
                                                                            : "the sum is wrong");
    rxj_world_release(world);

    MPI_Comm_free(&half);
    return MPI_Finalize();
}
