/* Compiling ahead of time, and running the outcome. */
#include "tests/cli/command.h"

#include <elf.h>

#define WEIGHTS " --weights shapes/weights.safetensors"

static char first[MOST_TEXT], header[MOST_TEXT];

START_TEST(a_shared_library_gives_what_its_module_gives) {
    relaxjit(0, "run " EXAMPLE " " EXAMPLE_FILES " --config relaxjit.cpu=native");
    memcpy(first, out, sizeof first);
    relaxjit(0, "build " EXAMPLE " --output lib4-shapes.so");
    relaxjit(0, "run lib4-shapes.so " EXAMPLE_FILES);
    ck_assert_str_eq(out, first);
    relaxjit(1, "run lib4-shapes.so " EXAMPLE_FILES " --target cuda");
    EXPECT_IN(err, "is compiled already");

    read_text("lib4-shapes.h", header);
    EXPECT_IN(header, "rxj_entry_point _4_shapes_main;");
    relaxjit(0, "plan " EXAMPLE " --json --config relaxjit.cpu=native");
    const char *in_header =
        strstr(header, "_4_SHAPES_ARENA_BYTES ") + strlen("_4_SHAPES_ARENA_BYTES");
    ck_assert_int_eq(strtol(in_header, NULL, 10), strtol(strchr(out, ':') + 1, NULL, 10));
}
END_TEST

START_TEST(attached_weights_are_inside_the_library) {
    relaxjit(0, "run data/attached.py --random-inputs");
    memcpy(first, out, sizeof first);
    relaxjit(0, "build data/attached.py --output attached.so --cpu generic");
    relaxjit(0, "run attached.so --random-inputs");
    ck_assert_str_eq(out, first);
}
END_TEST

START_TEST(weights_are_packed_inside_or_beside) {
    relaxjit(0, "run " EXAMPLE " " EXAMPLE_FILES " --config relaxjit.cpu=native");
    memcpy(first, out, sizeof first);
    relaxjit(0, _i ? "build " EXAMPLE WEIGHTS " --output libmodel.so --store-weights external"
                   : "build " EXAMPLE WEIGHTS " --output libmodel.so");
    ck_assert_str_eq(err, "");
    ck_assert_int_eq(exists("libmodel.weights"), _i);
    relaxjit(0, "run libmodel.so --inputs shapes/inputs.npz --random-inputs");
    ck_assert_str_eq(out, first);
    relaxjit(0, "run libmodel.so " EXAMPLE_FILES);
    ck_assert_str_eq(out, first);
    read_text("libmodel.h", header);
    EXPECT_IN(header, "The library has its weights.\n *\n"
                      " *   in_images  images: float32 (8, 1, 24, 24)\n"
                      " *   out_0      int64 (8)\n");
}
END_TEST

static void write_numbers(const char *first_name, const char *second_name) {
    DLTensor one = {&(float){1}, {kDLCPU}, 1, {kDLFloat, 32, 1}, &(int64_t){1}};
    EXPECT_OK(rxj_tensors_write("some.npz", (const char *[]){first_name, second_name},
                                (DLTensor[]){one, one}, 2));
}

START_TEST(attached_weights_fill_in_until_they_are_packed) {
    write_numbers("first", "secnod");
    relaxjit(0, "build data/attached.py --weights some.npz --output model.so");
    EXPECT_IN(err, "warning: no weight takes the tensor secnod");
    relaxjit(0, "run model.so --random-inputs");
    memcpy(first, out, sizeof first);
    relaxjit(1, "run model.so --random-inputs --weights some.npz");
    EXPECT_IN(err, "the files lack 1 of its weights; give all, or none");
    relaxjit(0, "build data/attached.py --store-weights plain --output model.so");
    relaxjit(0, "run model.so --random-inputs --weights some.npz");
    ck_assert_str_eq(out, first);
}
END_TEST

/* tests/install/static.sh has the other choices, under an emulator. */
START_TEST(a_library_for_several_cpus_runs_as_that_for_the_best) {
    relaxjit(0, "run " EXAMPLE " " EXAMPLE_FILES " --config relaxjit.cpu=native");
    memcpy(first, out, sizeof first);
    relaxjit(0, "build " EXAMPLE WEIGHTS " --cpu native,generic --output model.so");
    relaxjit(0, "run model.so --inputs shapes/inputs.npz");
    ck_assert_str_eq(out, first);
    relaxjit(1, "build " EXAMPLE " --triple x86_64-linux-gnu --cpu znver3,haswell --output m.o");
    EXPECT_IN(err, "znver3 and haswell have the same instructions");
    relaxjit(1, "build " EXAMPLE " --cpu generic, --output m.o");
    EXPECT_IN(err, "an empty name");
}
END_TEST

static const struct {
    const char *flags, *instruction;
    int machine;
} targets[] = {
    {"--triple aarch64-linux-gnu --cpu neoverse-n1", "fmla\tv", EM_AARCH64},
    {"--triple x86_64-pc-linux-gnu --cpu znver4", "%zmm", EM_X86_64},
    {"--triple x86_64-linux-musl", "mulps", EM_X86_64},
};

START_TEST(code_is_built_for_a_named_machine) {
    char line[256];
    snprintf(line, sizeof line, "build " EXAMPLE " --output model.o %s", targets[_i].flags);
    relaxjit(0, line);
    Elf64_Ehdr elf;
    read_text("model.o", first);
    memcpy(&elf, first, sizeof elf);
    ck_assert_int_eq(elf.e_machine, targets[_i].machine);
    snprintf(line, sizeof line, "emit " EXAMPLE " --format asm %s", targets[_i].flags);
    relaxjit(0, line);
    EXPECT_IN(out, targets[_i].instruction);
    ck_assert_str_eq(err, "");
}
END_TEST

START_TEST(what_cannot_be_built_leaves_no_file) {
    relaxjit(1, "build " EXAMPLE " --output model.o --triple riscv64-linux-gnu");
    EXPECT_IN(err, "x86_64 or aarch64");
    relaxjit(1, "build " EXAMPLE " --output model.o --triple aarch64-linux-gnu --cpu znver3");
    EXPECT_IN(err, "has no CPU named znver3; there are: generic cortex-a53");
    relaxjit(1, "build " EXAMPLE " --output model.dll");
    EXPECT_IN(err, "an object (.o) or a shared library (.so)");
    relaxjit(1, "build " EXAMPLE " --output model.o --prefix a*/");
    relaxjit(2, "build " EXAMPLE);
    write_text("clash.py", "@I.ir_module\nclass Module:\n    @R.function\n"
                           "    def library(x: R.Any):\n        return x\n");
    relaxjit(1, "build clash.py --output model.o");
    EXPECT_IN(err, "the symbol model_library would stand for two things");
    setenv("CC", "false", true);
    relaxjit(1, "build " SIGNATURES " --output model.so");
    EXPECT_IN(err, "linking failed");
    relaxjit(1, "build data/attached.py --output model.so --store-weights external");
    ck_assert(!exists("model.weights") && !exists("model.o") && !exists("model.so") &&
              !exists("model.h"));
}
END_TEST

START_TEST(a_hosts_function_is_declared_to_build_and_missed_on_loading) {
    write_text("hosted.py",
               "@I.ir_module\nclass Module:\n    @R.function(pure=False)\n"
               "    def main():\n        return R.call_packed(\"my.clock\", ty_args=R.Any)\n");
    relaxjit(1, "build hosted.py --output hosted.so");
    relaxjit(0, "build hosted.py --output hosted.so --config relaxjit.extern=my.clock");
    relaxjit(1, "run hosted.so");
    EXPECT_IN(err, "hosted.so: the packed function \"my.clock\" is not given");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, a_shared_library_gives_what_its_module_gives);
    tcase_add_test(tests, attached_weights_are_inside_the_library);
    tcase_add_loop_test(tests, weights_are_packed_inside_or_beside, 0, 2);
    tcase_add_test(tests, attached_weights_fill_in_until_they_are_packed);
    tcase_add_test(tests, a_library_for_several_cpus_runs_as_that_for_the_best);
    tcase_add_loop_test(tests, code_is_built_for_a_named_machine, 0, COUNT(targets));
    tcase_add_test(tests, what_cannot_be_built_leaves_no_file);
    tcase_add_test(tests, a_hosts_function_is_declared_to_build_and_missed_on_loading);
}
