/* A stand-in for libamdhip64 that makes handles without a GPU, and has the newest launch calls.
 * Launches do nothing, so they need no parameter lists.
 */
#include <stdlib.h>
#include <string.h>

struct function { long lock[7]; char *name; };

static struct { const void *stub; const char *name; } registered[16];
static int registered_count;

int hipModuleGetFunction(struct function **out, void *module, const char *name)
{
    *out = calloc(1, sizeof **out);
    (*out)->name = strdup(name);
    return 0;
}

void __hipRegisterFunction(void **modules, const void *stub, char *function, const char *name)
{
    registered[registered_count].stub = stub;
    registered[registered_count++].name = name;
}

const char *hipKernelNameRef(const struct function *function)
{
    return function->name;
}

const char *hipKernelNameRefByPtr(const void *stub, void *stream)
{
    for (int index = 0; index < registered_count; index++)
        if (registered[index].stub == stub)
            return registered[index].name;
    return NULL;
}

#define LAUNCH(name) __attribute__((noipa)) int name(void) { return 0; }
LAUNCH(hipLaunchKernel)
LAUNCH(hipLaunchKernel_spt)
LAUNCH(hipExtLaunchKernel)
LAUNCH(hipLaunchCooperativeKernel)
LAUNCH(hipLaunchCooperativeKernel_spt)
LAUNCH(hipModuleLaunchKernel)
LAUNCH(hipModuleLaunchCooperativeKernel)
LAUNCH(hipExtModuleLaunchKernel)
LAUNCH(hipHccModuleLaunchKernel)
LAUNCH(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)
LAUNCH(_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_)
LAUNCH(_ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv)
LAUNCH(hipLaunchKernelExC)
LAUNCH(hipDrvLaunchKernelEx)
LAUNCH(hipLaunchCooperativeKernelMultiDevice)
LAUNCH(hipExtLaunchMultiKernelMultiDevice)
LAUNCH(hipModuleLaunchCooperativeKernelMultiDevice)
LAUNCH(hipLaunchByPtr)
LAUNCH(hipGraphLaunch)
LAUNCH(hipGraphLaunch_spt)
