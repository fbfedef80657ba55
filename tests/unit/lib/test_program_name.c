/* A script is known by its name, and no other word of its command line is ever taken for that. */
#include "client/link/program_name.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

static const struct {
    const char *words; /* with | between them */
    const char *name;
    const char *executed;
} cases[] = {
    {"python3|train.py|--token|secret", "train.py", ""},
    {"/opt/venv/bin/python3.13t|/home/a/my train.py|secret", "my train.py", ""},
    {"python|-uB|-W|ignore|-Xdev|-X|secret|--check-hash-based-pycs|never|--|a.py", "a.py", ""},
    {"python3|-m|torch.distributed.run|secret", "torch.distributed.run", ""},
    {"pypy3|-Imcompileall|secret", "compileall", ""},
    {"python3|tools/app//|secret", "app", ""},
    {"python3|caf\xe9.py", "caf?.py", ""},
    {"perl5.36.0|-w|-I|lib|-MKey=secret|run.pl", "run.pl", ""},
    {"ruby|-W0|-r|json|--yjit|run.rb", "run.rb", ""},
    {"node|--max-old-space-size=64|--require|secret|app.js", "app.js", ""},
    {"julia|--project=.|-t|4|-O3|sim.jl", "sim.jl", ""},
    {"java|-Dkey=secret|-Xmx1g|-jar|lib/app.jar|secret", "app.jar", ""},
    {"java|-cp|secret|org.app.Main|secret", "org.app.Main", ""},
    {"/usr/lib/R/bin/exec/R|--no-echo|--file=fit.R|--args|secret", "fit.R", ""},
    {"/usr/bin/python3|-W ignore|./tool|secret", "tool", "./tool"},
    {"/usr/bin/unheard-of|/srv/job|secret", "job", "/srv/job"},

    {"python3", "", ""},
    {"python3|-m", "", ""},
    {"python3|-W", "", ""},
    {"python3||secret", "", ""},
    {"python3|-c|secret|secret", "", ""},
    {"python3|-ucsecret|secret", "", ""},
    {"python3|-|secret", "", ""},
    {"python3|--|-|secret", "", ""},
    {"python3|.|secret", "", ""},
    {"python3|/dev/fd/63|secret", "", ""},
    {"python3|--new-option|secret|a.py", "", ""},
    {"perl|-ne|secret", "", ""},
    {"node|--eval=1|secret", "", ""},
    {"node|-p|secret", "", ""},
    {"node|--stack-size|secret|a.js", "", ""},
    {"php|--|secret", "", ""},
    {"R|--vanilla|secret", "", ""},
    {"java|@secret|Main", "", ""},
    {"bash|-ec|secret", "", ""},
    {"bash|-s|secret", "", ""},
    {"python3-config|secret", "", ""},
    {"sha1|secret", "", ""},
    {"render|secret", "", "/usr/bin/render"},
};

START_TEST(only_a_script_gives_a_name)
{
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char line[256];
        size_t size = (size_t)snprintf(line, sizeof line, "%s", cases[i].words) + 1;
        for (size_t at = 0; at < size; at++) {
            if (line[at] == '|')
                line[at] = '\0';
        }
        FILE *in = fmemopen(line, size, "r");
        ck_assert_ptr_nonnull(in);
        const char *executed = cases[i].executed[0] ? cases[i].executed : "/usr/bin/interpreter";
        struct program_name name = program_name_of_script(in, executed);
        fclose(in);
        ck_assert_msg(strcmp(name.text, cases[i].name) == 0, "%s is named '%s'", cases[i].words,
                      name.text);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("program_name");
    TCase *tcase = test_case(suite, "program_name");
    tcase_add_test(tcase, only_a_script_gives_a_name);
    return suite;
}
