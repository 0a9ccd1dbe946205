/*
 * Every file page read here counts towards RSS.  So .eh_frame itself is searched only if
 * .eh_frame_hdr has no sorted table, and no pointer to a personality routine or an
 * exception table is followed.
 */
#include "site/eh_frame.h"

/* A pointer's encoding is a format, plus what it is relative to. */
enum {
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_uleb128 = 0x01,
    DW_EH_PE_udata2 = 0x02,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_sleb128 = 0x09,
    DW_EH_PE_sdata2 = 0x0a,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    FORMAT_MASK = 0x0f,
    DW_EH_PE_pcrel = 0x10,
    DW_EH_PE_datarel = 0x30,
};

/* Linkers put .eh_frame at the end of its segment, but for the exception tables of C++. */
#define MAX_BYTES_WITHOUT_RECORD (256 * KIB)

struct table_header {
    uint8_t version;
    uint8_t eh_frame_encoding;
    uint8_t count_encoding;
    uint8_t entry_encoding;
};

/* Both count from the start of .eh_frame_hdr: the one encoding that linkers write. */
struct table_entry {
    int32_t function;
    int32_t record;
};

/* What a CIE says about the layout of its FDEs. */
struct record_format {
    uint8_t address_encoding;
    bool has_augmentation;
};

static uint64_t read_number(struct bytes *bytes, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return BYTES_READ(bytes, uint64_t);
    case DW_EH_PE_udata4:
        return BYTES_READ(bytes, uint32_t);
    case DW_EH_PE_sdata4:
        return (uint64_t)BYTES_READ(bytes, int32_t);
    case DW_EH_PE_udata2:
        return BYTES_READ(bytes, uint16_t);
    case DW_EH_PE_sdata2:
        return (uint64_t)BYTES_READ(bytes, int16_t);
    case DW_EH_PE_uleb128:
        return bytes_uleb(bytes);
    case DW_EH_PE_sleb128:
        return bytes_sleb(bytes);
    default:
        *bytes = bytes_failure();
        return 0;
    }
}

static uintptr_t read_address(struct bytes *bytes, uint8_t encoding)
{
    uintptr_t here = (uintptr_t)bytes->next;
    uint64_t number = read_number(bytes, encoding);
    int base = encoding & ~FORMAT_MASK;

    if (base == DW_EH_PE_pcrel)
        return here + number;
    if (base != DW_EH_PE_absptr)
        *bytes = bytes_failure();
    return number;
}

/* The entries of the sorted table.  A failure if there is none, which a linker may leave out. */
static struct bytes read_table(const struct image *image, uintptr_t eh_frame_hdr)
{
    struct bytes table = eh_frame_hdr ? image_bytes_at(image, eh_frame_hdr) : bytes_failure();
    if (table.left > 0)
        image_announce(image, table.next);
    struct table_header header = BYTES_READ(&table, struct table_header);
    if (header.version != 1 || header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return bytes_failure();

    read_number(&table, header.eh_frame_encoding);
    size_t count = read_number(&table, header.count_encoding);
    if (count > table.left / sizeof(struct table_entry))
        return bytes_failure();
    return bytes_take(&table, count * sizeof(struct table_entry));
}

/* The address of the FDE of the last function that starts at or before `pc`, or 0. */
static uintptr_t search_table(const struct image *image, uintptr_t eh_frame_hdr, struct bytes table,
                              uintptr_t pc)
{
    uintptr_t record = 0;
    for (size_t low = 0, high = table.left / sizeof(struct table_entry); low < high;) {
        size_t middle = low + (high - low) / 2;
        struct table_entry entry;
        image_announce(image, table.next + middle * sizeof entry);
        memcpy(&entry, table.next + middle * sizeof entry, sizeof entry);
        if (entry.function <= (intptr_t)(pc - eh_frame_hdr)) {
            record = eh_frame_hdr + (uintptr_t)entry.record;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return record;
}

/* What follows a record's length.  The marker of a 64-bit length fails as too long. */
static struct bytes record_at(const struct image *image, uintptr_t address)
{
    struct bytes bytes = image_bytes_at(image, address);
    if (bytes.left > 0)
        image_announce(image, bytes.next);
    uint32_t length = BYTES_READ(&bytes, uint32_t);
    return bytes_take(&bytes, length);
}

static bool read_augmentation(const char *letters, struct bytes data, struct record_format *format)
{
    for (; *letters != '\0'; letters++) {
        switch (*letters) {
        case 'R':
            format->address_encoding = BYTES_READ(&data, uint8_t);
            break;
        case 'P': /* the personality routine */
            read_number(&data, BYTES_READ(&data, uint8_t));
            break;
        case 'L': /* the encoding of the exception table's address */
            bytes_take(&data, 1);
            break;
        case 'B': /* aarch64: return addresses are signed with the second key */
        case 'G': /* aarch64: the frame's memory is tagged */
            break;
        default: /* 'S', a signal frame, among others */
            return false;
        }
    }
    return !data.failed;
}

static bool read_cie(struct bytes cie, struct frame_description *description,
                     struct record_format *format)
{
    uint32_t id = BYTES_READ(&cie, uint32_t);
    uint8_t version = BYTES_READ(&cie, uint8_t);
    const char *letters = bytes_string(&cie);
    if (letters == NULL || id != 0 || (version != 1 && version != 3))
        return false;

    description->code_factor = bytes_uleb(&cie);
    description->data_factor = bytes_sleb(&cie);
    description->return_register = version == 1 ? BYTES_READ(&cie, uint8_t) : bytes_uleb(&cie);

    format->address_encoding = DW_EH_PE_absptr;
    format->has_augmentation = letters[0] != '\0';
    if (format->has_augmentation) {
        struct bytes data = bytes_take(&cie, bytes_uleb(&cie));
        if (letters[0] != 'z' || !read_augmentation(letters + 1, data, format))
            return false;
    }
    description->common_instructions = cie;
    return !cie.failed;
}

static bool read_fde(const struct image *image, uintptr_t address,
                     struct frame_description *description)
{
    struct bytes fde = record_at(image, address);
    uintptr_t here = (uintptr_t)fde.next;
    uint32_t back_to_cie = BYTES_READ(&fde, uint32_t);
    struct record_format format;
    if (back_to_cie == 0 || !read_cie(record_at(image, here - back_to_cie), description, &format))
        return false;

    description->start = read_address(&fde, format.address_encoding);
    description->size = read_number(&fde, format.address_encoding);
    if (format.has_augmentation)
        bytes_take(&fde, bytes_uleb(&fde));
    description->instructions = fde;
    return !fde.failed;
}

static bool describes(const struct frame_description *description, uintptr_t pc)
{
    return pc - description->start < description->size;
}

/* A quick test of the length and the distance to the CIE, with which an FDE starts. */
static bool could_be_fde(struct bytes segment, size_t offset)
{
    bytes_take(&segment, offset);
    uint32_t length = BYTES_READ(&segment, uint32_t), back_to_cie = BYTES_READ(&segment, uint32_t);
    return length > sizeof back_to_cie && length - sizeof back_to_cie <= segment.left &&
           back_to_cie != 0 && back_to_cie <= offset + sizeof length &&
           (length | back_to_cie) % sizeof length == 0;
}

/*
 * Only the section headers say where .eh_frame is, and they are not loaded.  So every word is tried
 * as the start of an FDE.  Other data does not lead to a well-formed CIE.
 */
static bool scan_segment(const struct image *image, struct bytes segment, uintptr_t pc,
                         struct frame_description *description)
{
    size_t offset = align_down(segment.left, sizeof(uint32_t));
    for (size_t last_record = offset;
         offset != 0 && last_record - offset < MAX_BYTES_WITHOUT_RECORD;) {
        offset -= sizeof(uint32_t);
        if (!could_be_fde(segment, offset) ||
            !read_fde(image, (uintptr_t)segment.next + offset, description))
            continue;
        if (describes(description, pc))
            return true;
        last_record = offset;
    }
    return false;
}

static bool scan_image(const struct image *image, uintptr_t pc,
                       struct frame_description *description)
{
    for (size_t i = image->segment_count; i-- > 0;) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
            scan_segment(image, image_bytes_at(image, image->bias + segment->p_vaddr), pc,
                         description))
            return true;
    }
    return false;
}

bool eh_frame_find(const struct image *image, uintptr_t eh_frame_hdr, uintptr_t pc,
                   struct frame_description *description)
{
    struct bytes table = read_table(image, eh_frame_hdr);
    if (table.failed)
        return scan_image(image, pc, description);
    uintptr_t address = search_table(image, eh_frame_hdr, table, pc);
    return address != 0 && read_fde(image, address, description) && describes(description, pc);
}
