/* The relaxjit command: its table of commands, and its exit status. */
#include "commands.h"
#include "help.h"
#include "output.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
    CROSS = FLAG(TRIPLE) | FLAG(CPU),
    CALLING = COMPILING | FLAG(FUNCTION) | FLAG(INPUTS) | FLAG(WEIGHTS) | FLAG(RANDOM_INPUTS) |
              FLAG(DIM) | FLAG(THREADS) | FLAG(GROUPS) | FLAG(SEED) | FLAG(TENSOR_OUTPUT),
};

static const command commands[] = {
    {"run", "MODULE", 1, CALLING, .run = run_command,
     .summary = "compile a module and call one of its functions",
     .details = "Compiles MODULE and calls one of its functions. Tensors are found by the\n"
                "parameter's name, or by the framework's name for it. The results are named\n"
                "out0, out1, ...; without --output, the first values of each are printed.\n"
                "Under mpirun, {rank} in a file's name is the rank, and rank 0 prints."},
    {"bench", "MODULE", 1, CALLING | FLAG(PROFILE) | FLAG(JSON), .run = bench_command,
     .summary = "time compiling, binding and calling",
     .details = "Times compiling MODULE, binding its weights, the first call, and warm calls\n"
                "for about a second. Arguments are found as by 'relaxjit run'."},
    {"print", "MODULE", 1, FLAG(TEXT_OUTPUT), .run = print_command,
     .summary = "read, verify and print a module",
     .details = "Reads and verifies MODULE, and prints it as TVMScript in today's spelling."},
    {"lower", "MODULE", 1,
     COMPILING | FLAG(PASSES) | FLAG(PRINT_AFTER_ALL) | FLAG(TIME_PASSES) | FLAG(TEXT_OUTPUT),
     .run = lower_command, .summary = "run passes and print the module",
     .details = "Runs relax.lower on MODULE, or the passes named, and prints the outcome."},
    {"diff", "FIRST SECOND", 2, FLAG(TEXT_OUTPUT), .run = diff_command,
     .summary = "compare the structure of two modules",
     .details = "Compares two modules, in which the names of variables do not count.\n"
                "Prints the first difference and exits with 1, or prints nothing."},
    {"emit", "MODULE", 1,
     COMPILING | CROSS | FLAG(FORMAT) | FLAG(PRINT_AFTER_ALL) | FLAG(TEXT_OUTPUT), FLAG(FORMAT),
     .run = emit_command, .summary = "write scheduled TIR, LLVM IR, PTX, assembly or an object",
     .details = "Compiles MODULE without loading it, so no GPU is needed.\n"
                "The formats llvm-device and ptx need --target cuda."},
    {"plan", "MODULE", 1, COMPILING | FLAG(JSON) | FLAG(HTML) | FLAG(TEXT_OUTPUT),
     .run = plan_command, .summary = "show where every buffer will live",
     .details = "Reports the memory plan of MODULE: the arena's size, its lower bound, and each\n"
                "buffer's size, offset and lifetime."},
    {"explain", "MODULE", 1, COMPILING | CROSS | FLAG(JSON) | FLAG(TEXT_OUTPUT),
     .run = explain_command, .summary = "show how each kernel was scheduled, and why",
     .details = "For each kernel of MODULE: the source lines that it came from, its stages, its\n"
                "plan, and what the scheduler declined to do and why. No GPU is needed."},
    {"build", "MODULE", 1,
     COMPILING | CROSS | FLAG(WEIGHTS) | FLAG(STORE_WEIGHTS) | FLAG(PREFIX) | FLAG(BUILD_OUTPUT),
     FLAG(BUILD_OUTPUT), .run = build_command,
     .summary = "compile ahead of time, to a library and its header",
     .details = "Compiles MODULE to an object or a shared library that runs with the runtime\n"
                "library alone. A shared library is linked by $CC, and 'relaxjit run' takes it.\n"
                "Its own weights and those of --weights are packed into it, or if they are\n"
                "external or too large, into a .weights file that goes beside it."},
};

static int dispatch(const command *chosen, int argc, char **argv) {
    options asked;
    int status = EXIT_SUCCESS;
    if (!parse_options(chosen, argc, argv, &asked)) {
        print_usage(stderr, chosen);
        fprintf(stderr, "'relaxjit %s --help' says more.\n", chosen->name);
        status = EXIT_USAGE;
    } else if (asked.given & FLAG(HELP)) {
        print_help(chosen);
    } else if (!chosen->run(&asked)) {
        status = EXIT_FAILURE;
    }
    release_options(&asked);
    return status;
}

static int interpret(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return dispatch(&commands[i], argc - 1, argv + 1);
    if (strcmp(word, "--version") == 0) {
        printf("relaxjit %s\n", rxj_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_overview(stdout, commands, COUNT(commands));
        return EXIT_SUCCESS;
    }
    if (argc > 1)
        fail("no command is named '%s'", word);
    print_overview(stderr, commands, COUNT(commands));
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* past `ulimit -f`, a write then fails as on a full disk */
    int status = interpret(argc, argv);
    return status == EXIT_SUCCESS && !flush_stdout() ? EXIT_FAILURE : status;
}
