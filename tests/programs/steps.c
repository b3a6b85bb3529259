/* Does what its arguments say, in order:
 *   NAME      make a kernel and launch it once     :again   launch the last one again
 *   :free     free the last one                    :wait    print "ready", then read a line
 *   :exit=N   exit with N                          :abort   die of SIGABRT
 *   :whoami   print the user id                    :again=N launch it N more times
 */
#include "runtime.h"

int main(int argc, char **argv)
{
    void *kernel = NULL;
    for (char **step = argv + 1; *step; step++) {
        if (strcmp(*step, ":wait") == 0) {
            say("ready");
            read_line();
        } else if (strcmp(*step, ":free") == 0) {
            FREE_KERNEL(kernel);
        } else if (strcmp(*step, ":abort") == 0) {
            abort();
        } else if (strcmp(*step, ":whoami") == 0) {
            printf("uid %d home %s\n", getuid(), getenv("HOME"));
        } else if (strncmp(*step, ":exit=", 6) == 0) {
            return atoi(*step + 6);
        } else if (strncmp(*step, ":again=", 7) == 0) {
            for (int left = atoi(*step + 7); left > 0; left--)
                LAUNCH(kernel);
        } else {
            if (strcmp(*step, ":again") != 0)
                kernel = make_kernel(*step);
            LAUNCH(kernel);
        }
    }
    say("finished");
}
