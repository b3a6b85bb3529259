/* Modules and their functions. With lazy loading, a function gets its code when it is first asked for,
 * or like that of a CUkernel at its first launch.
 */
#include <string.h>

#include "driver.h"

/* With all that it calls. */
static void load(struct function *function)
{
    struct module *module = function->module;
    if (function->is_loaded)
        return;
    function->is_loaded = true;
    module->loaded[module->loaded_count] = (CUDBGLoadedFunctionInfo){function->section, function->address};
    STORE(module->loaded_count, module->loaded_count + 1);
    for (struct instruction *it = function->code; it < function->code + function->bytes / INSTRUCTION_BYTES; it++)
        for (unsigned index = 0; it->operation == CALL && index < module->function_count; index++)
            if (module->functions[index].address == it->operands[0].value)
                load(module->functions + index);
}

void load_lazily(struct function *function)
{
    if (function->is_loaded)
        return;
    load(function);
    if (is_debugged())
        report_functions(function->module);
}

static int add_module(struct module **out, const void *image)
{
    REQUIRE(gpu->module_count < COUNT(gpu->modules), CUDA_OUT_OF_MEMORY);
    struct module *module = gpu->modules + gpu->module_count;
    REQUIRE(read_cubin(module, image), CUDA_INVALID_IMAGE);
    for (unsigned index = 0; !loads_lazily() && index < module->function_count; index++)
        load(module->functions + index);
    STORE(gpu->module_count, gpu->module_count + 1);
    if (is_debugged())
        report_module(module);
    *out = module;
    return 0;
}

API cuModuleLoadData(struct module **out, const void *image)
{
    REQUIRE(is_started, CUDA_NOT_INITIALIZED);
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    pthread_mutex_lock(&driver_lock);
    int error = add_module(out, image);
    pthread_mutex_unlock(&driver_lock);
    return error;
}

/* Its place and its addresses are not used again. */
API cuModuleUnload(struct module *module)
{
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    int error = drain();
    pthread_mutex_lock(&driver_lock);
    if (is_debugged())
        report((CUDBGEvent){CUDBG_EVENT_ELF_IMAGE_UNLOADED,
            .cases.elfImageUnloaded = {0, CONTEXT, (uint64_t)module, module->image_bytes, (uint64_t)module}});
    for (unsigned index = 0; index < module->function_count; index++)
        module->functions[index].is_loaded = false;
    module->is_unloaded = true;
    pthread_mutex_unlock(&driver_lock);
    return error;
}

API cuModuleGetFunction(struct function **out, struct module *module, const char *name)
{
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    struct function *function = module->functions, *end = function + module->function_count;
    while (function < end && (!function->is_kernel || strcmp(function->name, name)))
        function++;
    REQUIRE(function < end, CUDA_NOT_FOUND);
    pthread_mutex_lock(&driver_lock);
    if (!settings()->loads_at_launch)
        load_lazily(function);
    pthread_mutex_unlock(&driver_lock);
    *out = function;
    return 0;
}

API cuFuncGetName(const char **name, struct function *function)
{
    REQUIRE(function, CUDA_INVALID_HANDLE);
    *name = function->name;
    return 0;
}

API cuFuncGetParamInfo(struct function *function, size_t index, size_t *offset, size_t *bytes)
{
    REQUIRE(function, CUDA_INVALID_HANDLE);
    REQUIRE(index < function->parameter_count, CUDA_INVALID_VALUE);
    *offset = function->parameters[index].offset, *bytes = function->parameters[index].bytes;
    return 0;
}

/* There are no libraries here, so no handle is a kernel's. */
API cuKernelGetName(const char **name, void *kernel) { return CUDA_INVALID_HANDLE; }
API cuKernelGetParamInfo(void *kernel, size_t index, size_t *offset, size_t *bytes) { return CUDA_INVALID_HANDLE; }
