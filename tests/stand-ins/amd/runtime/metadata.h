/* What a code object says of a kernel: where its descriptor is, and where its parameters go. */

struct parameters { int count; unsigned offsets[16], sizes[16]; };

static const Elf64_Shdr *sections_of(const char *image)
{
    return (void *)(image + ((Elf64_Ehdr *)image)->e_shoff);
}

static const Elf64_Shdr *section_of_type(const char *image, unsigned type)
{
    const Elf64_Shdr *section = sections_of(image);
    while (section->sh_type != type)
        section++;
    return section;
}

/* 0 if there is no such kernel. */
static uint64_t descriptor_offset(const char *image, const char *kernel)
{
    const Elf64_Shdr *table = section_of_type(image, SHT_DYNSYM);
    const Elf64_Sym *symbols = (void *)(image + table->sh_offset);
    for (size_t index = 0; index < table->sh_size / sizeof *symbols; index++) {
        const char *name = image + sections_of(image)[table->sh_link].sh_offset + symbols[index].st_name;
        if (!strncmp(name, kernel, strlen(kernel)) && !strcmp(name + strlen(kernel), ".kd"))
            return symbols[index].st_value;
    }
    return 0;
}

/* One item of MessagePack. A map or an array is only its header here. */
struct token { char text[256]; unsigned number; };

static struct token next_token(const unsigned char **at)
{
    struct token token = {0};
    unsigned tag = *(*at)++;
    int following = tag == 0xcc || tag == 0xd9 ? 1 : tag == 0xcd || tag == 0xdc || tag == 0xde ? 2 : tag == 0xce ? 4 : 0;
    token.number = following ? 0 : tag < 0x80 ? tag : tag & 0x1f;
    while (following--)
        token.number = token.number << 8 | *(*at)++;
    if (tag == 0xd9 || (tag & 0xe0) == 0xa0) {
        memcpy(token.text, *at, token.number);
        *at += token.number;
    }
    return token;
}

/* Keys are sorted, so a kernel's arguments come before its symbol, and each ends with its kind. */
static struct parameters parameters_of(const char *image, const char *kernel)
{
    const Elf64_Nhdr *note = (void *)(image + section_of_type(image, SHT_NOTE)->sh_offset);
    const unsigned char *at = (unsigned char *)(note + 1) + ((note->n_namesz + 3) & ~3), *end = at + note->n_descsz;
    struct parameters found = {0};
    for (struct token key = {0}, value; at < end; key = value) {
        value = next_token(&at);
        if (!strcmp(key.text, ".offset"))
            found.offsets[found.count] = value.number;
        else if (!strcmp(key.text, ".size"))
            found.sizes[found.count] = value.number;
        else if (!strcmp(key.text, ".value_kind"))
            found.count += strncmp(value.text, "hidden_", 7) != 0;
        else if (!strcmp(key.text, ".symbol") && strlen(value.text) == strlen(kernel) + 3 && strstr(value.text, kernel))
            return found;
        else if (!strcmp(key.text, ".symbol"))
            found.count = 0;
    }
    gpu_note("failure", "%s has no metadata", kernel);
    abort();
}
