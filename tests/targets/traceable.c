/* Usage: traceable COMMAND... Lets any process of this user attach to it, even under Yama. */
#include <sys/prctl.h>

#include "tests/targets/target.h"

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return 127;
}
