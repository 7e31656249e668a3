/* Help, and wrong usage. */
#include "tests/cli/command.h"

static const struct {
    const char *name, *has, *lacks;
} commands[] = {
    {"run", "--random-inputs", "--profile"}, {"bench", "--profile", "--passes"},
    {"print", "--output FILE", "--config"},  {"lower", "--passes A,B", "--inputs"},
    {"diff", "FIRST SECOND", "--target"},    {"emit", "llvm-device, ptx", "--json"},
    {"plan", "--json", "--threads"},         {"explain", "--bound", "--html"},
};

START_TEST(each_command_has_help_with_its_own_flags) {
    char line[64], usage[64];
    snprintf(line, sizeof line, "%s --help", commands[_i].name);
    snprintf(usage, sizeof usage, "usage: relaxjit %s ", commands[_i].name);
    relaxjit(0, line);
    EXPECT_IN(out, usage);
    EXPECT_IN(out, commands[_i].has);
    ck_assert_ptr_null(strstr(out, commands[_i].lacks));
    ck_assert_str_eq(err, "");
}
END_TEST

START_TEST(the_overview_lists_every_command) {
    relaxjit(0, "--help");
    for (size_t i = 0; i < COUNT(commands); i++) {
        char row[64];
        snprintf(row, sizeof row, "\n  %s ", commands[i].name);
        EXPECT_IN(out, row);
    }
}
END_TEST

START_TEST(help_is_all_that_happens) {
    relaxjit(0, "run absent.py -h --threads many");
    EXPECT_IN(out, "usage: relaxjit run");
}
END_TEST

START_TEST(the_version_is_that_of_the_library) {
    relaxjit(0, "--version");
    EXPECT_IN(out, rxj_version());
}
END_TEST

static const struct {
    const char *line, *message;
} mistakes[] = {
    {"", "commands:"},
    {"walk m.py", "no command is named 'walk'"},
    {"run", "run needs MODULE"},
    {"diff m.py", "diff needs FIRST SECOND"},
    {"print m.py n.py", "'n.py' follows"},
    {"print m.py -- --output", "'--output' follows"},
    {"print m.py --inputs x.npz", "print has no flag --inputs"},
    {"print m.py -x", "print has no flag -x"},
    {"run m.py --inputs", "--inputs needs a value"},
    {"run m.py --inputs a.npz --inputs b.npz", "--inputs is given twice"},
    {"plan m.py --json=yes", "--json takes no value"},
    {"run m.py --threads -1", "'-1' is not a whole number"},
    {"run m.py --threads 2x", "'2x' is not a whole number"},
    {"run m.py --threads 99999999999999999999", "is not a whole number"},
    {"run m.py --random-inputs --dim n", "--dim takes NAME=SIZE"},
    {"run m.py --random-inputs --dim n=", "'' is not a whole number"},
    {"run m.py --dim n=1", "--dim needs --random-inputs"},
    {"run m.py --target tpu", "cpu, cuda"},
    {"emit m.py", "emit needs --format"},
    {"emit m.py --format wasm", "--format cannot be 'wasm'"},
    {"lower m.py --config relaxjit.fuse", "--config takes KEY=VALUE"},
    {"lower m.py --config relaxjit.fuze=true", "relaxjit.fuze"},
    {"lower m.py --config relaxjit.fuse=maybe", "maybe"},
};

START_TEST(wrong_usage_exits_with_2_and_says_why) {
    relaxjit(2, mistakes[_i].line);
    EXPECT_IN(err, mistakes[_i].message);
    EXPECT_IN(err, "usage: relaxjit");
    ck_assert_str_eq(out, "");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_loop_test(tests, each_command_has_help_with_its_own_flags, 0, COUNT(commands));
    tcase_add_test(tests, the_overview_lists_every_command);
    tcase_add_test(tests, help_is_all_that_happens);
    tcase_add_test(tests, the_version_is_that_of_the_library);
    tcase_add_loop_test(tests, wrong_usage_exits_with_2_and_says_why, 0, COUNT(mistakes));
}
