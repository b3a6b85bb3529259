/* Children and libraries that come and go, for programs that keep a tracer busy. */
#pragma once
#include "runtime.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

HELPER void check_status(int status)
{
    if (status != 0)
        fprintf(stderr, "a child ended with status %#x\n", status);
    CHECK(status == 0);
}

HELPER void wait_for(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    check_status(status);
}

HELPER void run_program(char *path)
{
    pid_t child;
    CHECK(posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) == 0);
    wait_for(child);
}

/* Loads a second copy of the runtime for one launch, and returns that launch's result. */
HELPER int launch_in_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND), *own;
    CHECK(library);
    int (*get)(void **, void *, const char *) = dlsym(library, "cuModuleGetFunction");
    int (*launch)(void *) = dlsym(library, "cuLaunch");
    CHECK(get(&own, NULL, "relu") == 0);
    int result = launch(own);
    CHECK(dlclose(library) == 0);
    return result;
}
