#include "core.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NEWEST_DRIVER = 595, SECTION_NAMES = 1, STRINGS = 2 };

struct writer {
    unsigned driver;
    // The last three are in memory until the end.
    FILE *file, *headers, *names, *strings;
    uint64_t offset;
    uint32_t count;
};

// A row of some table, as the parent of other sections.
struct parent {
    uint32_t table, row;
    char suffix[96];
};

static struct parent within(const struct parent *outer, uint32_t table, size_t row, const char *kind)
{
    struct parent inner = {table, row, ""};
    snprintf(inner.suffix, sizeof inner.suffix, "%.64s.%s%u", outer->suffix, kind, inner.row);
    return inner;
}

static uint64_t add_string(FILE *table, const char *text, const char *suffix)
{
    long at = ftell(table);
    fprintf(table, "%s%s%c", text ? text : "", suffix, 0);
    return at;
}

static uint32_t add(struct writer *w, const struct parent *parent, uint32_t type, const char *name, struct core_bytes bytes, size_t row)
{
    if (!bytes.data)
        return 0;
    Elf64_Shdr header = {add_string(w->names, name, parent->suffix), type, 0, bytes.address, w->offset, bytes.size, parent->table, parent->row, 1, row};
    fwrite(&header, sizeof header, 1, w->headers);
    w->offset += fwrite(bytes.data, 1, bytes.size, w->file);
    return w->count++;
}

// How long the driver's rows of a table are: they end before the first field that came later.
static size_t row_size(const struct writer *w, uint32_t type, size_t whole)
{
    static const struct {
        uint32_t type, since;
        size_t offset;
    } later[] = {
        {CUDBG_SHT_DEV_TABLE, 400, offsetof(CudbgDeviceTableEntry, numUniformRegsPrWarp)},
        {CUDBG_SHT_DEV_TABLE, 575, offsetof(CudbgDeviceTableEntry, numConvergenceBarriersPrWarp)},
        {CUDBG_SHT_GRID_TABLE, 525, offsetof(CudbgGridTableEntry, clusterDimX)},
        {CUDBG_SHT_GRID_TABLE, 565, offsetof(CudbgGridTableEntry, preferredClusterDimX)},
        {CUDBG_SHT_SM_TABLE, 555, offsetof(CudbgSmTableEntry, exception)},
        {CUDBG_SHT_SM_TABLE, 565, offsetof(CudbgSmTableEntry, clusterExceptionTargetBlockIdxValid)},
        {CUDBG_SHT_SM_TABLE, 580, offsetof(CudbgSmTableEntry, exceptionString)},
        {CUDBG_SHT_CTA_TABLE, 525, offsetof(CudbgCTATableEntry, clusterIdxX)},
        {CUDBG_SHT_CTA_TABLE, 565, offsetof(CudbgCTATableEntry, clusterDimX)},
        {CUDBG_SHT_WP_TABLE, 525, offsetof(CudbgWarpTableEntry, numRegs)},
        {CUDBG_SHT_WP_TABLE, 570, offsetof(CudbgWarpTableEntry, sharedMemSize)},
        {CUDBG_SHT_WP_TABLE, 575, offsetof(CudbgWarpTableEntry, inSyscallLanesMask)},
        {CUDBG_SHT_WP_TABLE, 590, offsetof(CudbgWarpTableEntry, barrierScope)},
        {CUDBG_SHT_LN_TABLE, 575, offsetof(CudbgThreadTableEntry, cbuThreadState)},
    };
    for (size_t at = 0; at < sizeof later / sizeof *later; at++)
        if (later[at].type == type && w->driver < later[at].since)
            return later[at].offset;
    return w->driver > NEWEST_DRIVER ? whole + 24 : whole;
}

// Each of the items begins with its row.
static uint32_t add_table(struct writer *w, const struct parent *parent, uint32_t type, const char *name, const void *items, size_t count, size_t stride, size_t whole)
{
    size_t size = row_size(w, type, whole);
    char *rows = memset(malloc(count * size + 1), 0xee, count * size + 1);
    for (size_t at = 0; at < count; at++)
        memcpy(rows + at * size, (const char *)items + at * stride, size < whole ? size : whole);
    uint32_t index = add(w, parent, type, name, (struct core_bytes){rows, count * size, 0}, size);
    free(rows);
    return index;
}
#define TABLE(parent, type, name, items, count) add_table(w, parent, type, name, items, count, sizeof *(items), sizeof(items)->row)

static void add_rows(struct writer *w, const struct parent *parent, uint32_t type, const char *name, struct core_bytes rows, size_t whole)
{
    if (rows.data)
        add_table(w, parent, type, name, rows.data, rows.size / whole, whole, whole);
}

static void add_warp(struct writer *w, const struct parent *parent, const struct core_warp *warp)
{
    add(w, parent, CUDBG_SHT_DEV_UREGS, CUDBG_SHNAME_UREGS, warp->uniform_registers, 4);
    add(w, parent, CUDBG_SHT_DEV_UPRED, CUDBG_SHNAME_UPRED, warp->uniform_predicates, 4);
    uint32_t table = TABLE(parent, CUDBG_SHT_LN_TABLE, CUDBG_SHNAME_LNTABLE, warp->lanes, warp->lane_count);
    for (size_t at = 0; at < warp->lane_count; at++) {
        const struct core_lane *lane = &warp->lanes[at];
        struct parent row = within(parent, table, at, "ln");
        add(w, &row, CUDBG_SHT_LOCAL_MEM, CUDBG_SHNAME_LOCAL, lane->local, 0);
        add(w, &row, CUDBG_SHT_DEV_REGS, CUDBG_SHNAME_REGS, lane->registers, 4);
        add(w, &row, CUDBG_SHT_DEV_PRED, CUDBG_SHNAME_PRED, lane->predicates, 4);
        add_rows(w, &row, CUDBG_SHT_BT, CUDBG_SHNAME_BT, lane->calls, sizeof(CudbgBacktraceTableEntry));
    }
}

static void add_sm(struct writer *w, const struct parent *parent, const struct core_sm *sm)
{
    uint32_t blocks = TABLE(parent, CUDBG_SHT_CTA_TABLE, CUDBG_SHNAME_CTATABLE, sm->blocks, sm->block_count);
    for (size_t at = 0; at < sm->block_count; at++) {
        const struct core_block *block = &sm->blocks[at];
        struct parent row = within(parent, blocks, at, "cta");
        add(w, &row, CUDBG_SHT_SHARED_MEM, CUDBG_SHNAME_SHARED, block->shared, 0);
        uint32_t warps = TABLE(&row, CUDBG_SHT_WP_TABLE, CUDBG_SHNAME_WPTABLE, block->warps, block->warp_count);
        for (size_t warp = 0; warp < block->warp_count; warp++) {
            struct parent inner = within(&row, warps, warp, "wp");
            add_warp(w, &inner, &block->warps[warp]);
        }
    }
}

static void add_context(struct writer *w, const struct parent *parent, const struct core_context *context)
{
    struct parent row = *parent;
    row.table = TABLE(parent, CUDBG_SHT_MOD_TABLE, CUDBG_SHNAME_MODTABLE, context->modules, context->module_count);
    for (row.row = 0; row.row < context->module_count; row.row++) {
        add(w, &row, CUDBG_SHT_RELF_IMG, CUDBG_SHNAME_RELFIMG, context->modules[row.row].relocated, 0);
        add(w, &row, CUDBG_SHT_ELF_IMG, CUDBG_SHNAME_ELFIMG, context->modules[row.row].original, 0);
    }
}

static void add_device(struct writer *w, const struct parent *parent, const struct core_device *device)
{
    uint32_t table = TABLE(parent, CUDBG_SHT_CTX_TABLE, CUDBG_SHNAME_CTXTABLE, device->contexts, device->context_count);
    for (size_t at = 0; at < device->context_count; at++) {
        struct parent row = within(parent, table, at, "ctx");
        add_context(w, &row, &device->contexts[at]);
    }
    table = TABLE(parent, CUDBG_SHT_GRID_TABLE, CUDBG_SHNAME_GRIDTABLE, device->grids, device->grid_count);
    for (size_t at = 0; at < device->grid_count; at++) {
        struct parent row = within(parent, table, at, "grid");
        add(w, &row, CUDBG_SHT_PARAM_MEM, CUDBG_SHNAME_PARAM, device->grids[at].parameters, 0);
        if (w->driver >= 550)
            add_rows(w, &row, CUDBG_SHT_CB_TABLE, CUDBG_SHNAME_CBTABLE, device->grids[at].banks, sizeof(CudbgConstBankTableEntry));
    }
    struct core_sm *sms = calloc(device->sm_count + 1, sizeof *sms);
    for (size_t at = 0; at < device->sm_count; at++) {
        sms[at] = device->sms[at];
        sms[at].row.exceptionString = sms[at].exception_text ? add_string(w->strings, sms[at].exception_text, "") : 0;
    }
    table = TABLE(parent, CUDBG_SHT_SM_TABLE, CUDBG_SHNAME_SMTABLE, sms, device->sm_count);
    for (size_t at = 0; at < device->sm_count; at++) {
        struct parent row = within(parent, table, at, "sm");
        add_sm(w, &row, &sms[at]);
    }
    free(sms);
}

static void add_all(struct writer *w, const struct core *core)
{
    const struct parent none = {0, 0, ""};
    CudbgMetaDataEntry about = {add_string(w->strings, "stand-in", ""), w->driver, 0, 13, 0, 0, 0};
    if (w->driver >= 565)
        add_rows(w, &none, CUDBG_SHT_META_DATA, CUDBG_SHNAME_META_DATA, (struct core_bytes){&about, sizeof about, 0}, sizeof about);
    for (size_t at = 0; at < core->global_count + core->managed_count; at++) {
        struct parent numbered = within(&none, 0, at, "");
        numbered.row = 0;
        if (at < core->global_count)
            add(w, &numbered, CUDBG_SHT_GLOBAL_MEM, CUDBG_SHNAME_GLOBAL, core->global[at], 0);
        else
            add(w, &numbered, CUDBG_SHT_MANAGED_MEM, CUDBG_SHNAME_GLOBAL, core->managed[at - core->global_count], 0);
    }
    struct core_device *devices = calloc(core->device_count + 1, sizeof *devices);
    for (size_t at = 0; at < core->device_count; at++) {
        devices[at] = core->devices[at];
        devices[at].row.devName = add_string(w->strings, devices[at].name, "");
        devices[at].row.devType = add_string(w->strings, devices[at].type, "");
        devices[at].row.smType = add_string(w->strings, devices[at].architecture, "");
    }
    uint32_t table = TABLE(&none, CUDBG_SHT_DEV_TABLE, CUDBG_SHNAME_DEVTABLE, devices, core->device_count);
    for (size_t at = 0; at < core->device_count; at++) {
        struct parent row = within(&none, table, at, "dev");
        add_device(w, &row, &devices[at]);
    }
    free(devices);
}

int core_write(const struct core *core, const char *path)
{
    struct writer w = {core->driver, fopen(path, "we"), NULL, NULL, NULL, sizeof(Elf64_Ehdr), STRINGS + 1};
    if (!w.file)
        return -1;
    char *kept[3];
    size_t sizes[3];
    w.headers = open_memstream(&kept[0], &sizes[0]);
    w.names = open_memstream(&kept[SECTION_NAMES], &sizes[SECTION_NAMES]);
    w.strings = open_memstream(&kept[STRINGS], &sizes[STRINGS]);
    fputc(0, w.names), fputc(0, w.strings);
    Elf64_Shdr first[3] = {{0}, {.sh_name = add_string(w.names, ".shstrtab", "")}, {.sh_name = add_string(w.names, ".strtab", "")}};
    fseek(w.file, w.offset, SEEK_SET);
    add_all(&w, core);
    fclose(w.headers), fclose(w.names), fclose(w.strings);
    for (int at = SECTION_NAMES; at <= STRINGS; at++) {
        first[at].sh_type = SHT_STRTAB, first[at].sh_offset = w.offset, first[at].sh_size = sizes[at];
        w.offset += fwrite(kept[at], 1, sizes[at], w.file);
    }
    for (; w.offset % 8; w.offset++)
        fputc(0, w.file);
    first[0].sh_size = w.count >= SHN_LORESERVE ? w.count : 0;
    fwrite(first, sizeof first, 1, w.file);
    fwrite(kept[0], 1, sizes[0], w.file);
    Elf64_Ehdr header = {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, 0x33, 7}, ET_CORE, EM_CUDA, EV_CURRENT, 0, 0, w.offset, 0,
                         sizeof header, 0, 0, sizeof *first, first[0].sh_size ? 0 : w.count, SECTION_NAMES};
    fseek(w.file, 0, SEEK_SET);
    fwrite(&header, sizeof header, 1, w.file);
    free(kept[0]), free(kept[1]), free(kept[2]);
    int has_failed = ferror(w.file);
    return fclose(w.file) || has_failed ? -1 : 0;
}
