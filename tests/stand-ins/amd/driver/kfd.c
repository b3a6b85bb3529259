/* `kfd COMMAND...` runs a command that has a /dev/kfd, whose GPU is the simulated one.
 * A seccomp filter sends the opens and ioctls to a process that plays the kernel's driver.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "debugging.h"

#define LOOK_AT(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, then_skip, else_skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then_skip, else_skip)

static int install_filter(void)
{
    struct sock_filter rules[] = {
        LOOK_AT(nr),
        IF_EQUAL(SYS_openat, 0, 2),
        LOOK_AT(args[2]),
        IF_EQUAL(O_RDWR | O_CLOEXEC, 5, 4),
        IF_EQUAL(SYS_ioctl, 0, 3),
        LOOK_AT(args[1]),
        IF_EQUAL(AMDKFD_IOC_GET_VERSION, 2, 0),
        IF_EQUAL(AMDKFD_IOC_DBG_TRAP, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
}

static void answer(int listener, const struct seccomp_notif *call)
{
    static const char PATH[] = "/dev/kfd";
    const __u64 *arguments = call->data.args;
    struct seccomp_notif_resp reply = {call->id};
    struct kfd_ioctl_dbg_trap_args debugging;
    char path[sizeof PATH];
    caller = call->pid;
    if (call->data.nr == SYS_ioctl && (uint32_t)arguments[1] == AMDKFD_IOC_GET_VERSION) {
        copy_out(arguments[2], &(struct kfd_ioctl_get_version_args){DRIVER_MAJOR, DRIVER_MINOR}, 8);
    } else if (call->data.nr == SYS_ioctl) {
        reply.val = copy_in(&debugging, arguments[2], sizeof debugging) ? debug(&debugging) : -EFAULT;
        copy_out(arguments[2], &debugging, sizeof debugging);
    } else if (copy_in(path, arguments[1], sizeof path) && !memcmp(path, PATH, sizeof path)) {
        struct seccomp_notif_addfd file = {call->id, .srcfd = memfd_create("kfd", 0), .newfd_flags = O_CLOEXEC};
        reply.val = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &file);
        close(file.srcfd);
    } else {
        reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    }
    if (reply.val < 0)
        reply.error = reply.val;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

/* Until no process has the filter. */
static void drive(int listener)
{
    for (struct pollfd ready = {listener, POLLIN}; !(ready.revents & (POLLHUP | POLLNVAL));) {
        struct seccomp_notif call = {0};
        if (poll(&ready, 1, 20) > 0 && ready.revents & POLLIN && !ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
            answer(listener, &call);
        if (session.debugger && !(gpu_is_alive(session.debugger) && gpu_is_alive(session.target)))
            disable();
    }
}

int main(int count, char **command)
{
    int to_driver[2], from_driver[2], listener;
    pid_t self = getpid();
    if (pipe2(to_driver, O_CLOEXEC) || pipe2(from_driver, O_CLOEXEC))
        return 1;
    if (!fork()) {
        if (fork() || setsid() < 0 || read(to_driver[0], &listener, sizeof listener) < 0)
            _exit(0);
        listener = descriptor_of(self, listener);
        close_range(0, listener - 1, 0);
        drive(listener);
        _exit(0);
    }
    wait(NULL);
    close(from_driver[1]);
    listener = install_filter();
    if (listener >= 0 && write(to_driver[1], &listener, sizeof listener) > 0 && !read(from_driver[0], &self, 1))
        execvp(command[1], command + 1);
    perror("kfd");
    return 1;
}
