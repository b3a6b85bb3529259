/* refusing WHAT ERRNO COMMAND...: runs the command under a seccomp filter, as a container would.
 * WHAT is `both` for bpf and perf_event_open, `perf` for the second, or `links` for attaching BPF.
 */
#include "runtime.h"

#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int main(int argc, char **argv)
{
    int is_both = strcmp(argv[1], "both") == 0, is_links = strcmp(argv[1], "links") == 0;
    unsigned refuse = SECCOMP_RET_ERRNO | atoi(argv[2]);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, is_links ? SECCOMP_RET_ALLOW : refuse),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, BPF_LINK_CREATE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, is_both || is_links ? refuse : SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, is_both ? refuse : SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0);
    CHECK(execvp(argv[3], argv + 3) == 0);
}
