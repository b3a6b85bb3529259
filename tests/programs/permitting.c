/* permitting COMMAND...: runs a command to which, even under Yama, its user's debuggers may attach. */
#include "runtime.h"

#include <sys/prctl.h>

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    CHECK(execv(argv[1], argv + 1) == 0);
}
