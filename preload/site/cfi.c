/*
 * The instructions describe a table with a row for each address in a function and a
 * column for each register (DWARF 5, section 6.4).  None of them jumps, so the work is
 * bounded by their length.
 *
 * Offsets are unsigned and wrap.  Whatever comes out is judged once, at the end.
 */
#include "site/cfi.h"

enum {
    DW_CFA_nop = 0x00,
    DW_CFA_advance_loc1 = 0x02,
    DW_CFA_advance_loc2 = 0x03,
    DW_CFA_advance_loc4 = 0x04,
    DW_CFA_offset_extended = 0x05,
    DW_CFA_restore_extended = 0x06,
    DW_CFA_undefined = 0x07,
    DW_CFA_same_value = 0x08,
    DW_CFA_register = 0x09,
    DW_CFA_remember_state = 0x0a,
    DW_CFA_restore_state = 0x0b,
    DW_CFA_def_cfa = 0x0c,
    DW_CFA_def_cfa_register = 0x0d,
    DW_CFA_def_cfa_offset = 0x0e,
    DW_CFA_def_cfa_expression = 0x0f,
    DW_CFA_expression = 0x10,
    DW_CFA_offset_extended_sf = 0x11,
    DW_CFA_def_cfa_sf = 0x12,
    DW_CFA_def_cfa_offset_sf = 0x13,
    DW_CFA_val_offset = 0x14,
    DW_CFA_val_offset_sf = 0x15,
    DW_CFA_val_expression = 0x16,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size = 0x2e,
    /* These three carry an operand in their low bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
    OPERAND_MASK = 0x3f,
};

enum {
    DW_OP_deref = 0x06,
    DW_OP_breg0 = 0x70, /* the register of this number, plus an offset */
    DW_OP_breg31 = 0x8f,
};

/* Compilers nest DW_CFA_remember_state one deep. */
#define MAX_REMEMBERED 4

enum column {
    COLUMN_PC,
    COLUMN_FP,
    COLUMN_SP,
    COLUMN_OTHER,
    COLUMN_COUNT
};

/* A rule is a negative offset from the CFA, at which the register is saved, or one of these. */
enum {
    RULE_UNCHANGED = 0,
    RULE_UNKNOWN = 1,
    RULE_AT_FP = 2 /* saved where fp points */
};

struct row {
    uint64_t cfa_offset;
    enum column cfa_base;
    bool cfa_is_stored; /* at that offset from that base */
    int16_t rules[COLUMN_COUNT];
};

struct machine {
    const struct frame_description *description;
    struct cfi_registers registers;
    struct bytes code;
    uint64_t distance; /* from the current row's address to the one wanted */
    bool arrived;
    unsigned remembered_count;
    struct row row;
    struct row initial;
    struct row remembered[MAX_REMEMBERED];
};

static enum column column_of(const struct machine *machine, uint64_t number)
{
    if (number == machine->description->return_register)
        return COLUMN_PC;
    if (number == machine->registers.fp)
        return COLUMN_FP;
    return number == machine->registers.sp ? COLUMN_SP : COLUMN_OTHER;
}

static enum column read_column(struct machine *machine)
{
    return column_of(machine, bytes_uleb(&machine->code));
}

static uint64_t read_factored(struct machine *machine, bool is_signed)
{
    return bytes_leb128(&machine->code, is_signed) * machine->description->data_factor;
}

static struct bytes read_expression(struct machine *machine)
{
    return bytes_take(&machine->code, bytes_uleb(&machine->code));
}

/* Reads an operation that adds `*offset` to fp.  False if it is any other. */
static bool read_fp_plus(const struct machine *machine, struct bytes *expression, uint64_t *offset)
{
    uint8_t operation = BYTES_READ(expression, uint8_t);
    *offset = bytes_sleb(expression);
    return operation >= DW_OP_breg0 && operation <= DW_OP_breg31 && !expression->failed &&
           column_of(machine, operation - DW_OP_breg0) == COLUMN_FP;
}

/*
 * The next two know only the expressions that compilers write for a function which realigns its
 * stack before it sets up fp: the caller's fp is saved at fp, and the CFA a little below.
 */
static int16_t read_expression_rule(struct machine *machine)
{
    struct bytes expression = read_expression(machine);
    uint64_t offset;
    bool is_at_fp = read_fp_plus(machine, &expression, &offset) && offset == 0;
    return is_at_fp && expression.left == 0 ? RULE_AT_FP : RULE_UNKNOWN;
}

static void read_cfa_expression(struct machine *machine)
{
    struct bytes expression = read_expression(machine);
    struct row *row = &machine->row;
    row->cfa_is_stored = read_fp_plus(machine, &expression, &row->cfa_offset) &&
                         BYTES_READ(&expression, uint8_t) == DW_OP_deref && expression.left == 0;
    row->cfa_base = COLUMN_OTHER;
}

static void advance(struct machine *machine, uint64_t delta)
{
    delta *= machine->description->code_factor;
    if (delta > machine->distance)
        machine->arrived = true;
    else
        machine->distance -= delta;
}

static int16_t read_saved_rule(struct machine *machine, bool is_signed)
{
    int64_t offset = (int64_t)read_factored(machine, is_signed);
    return (int16_t)(offset < 0 && offset >= INT16_MIN ? offset : RULE_UNKNOWN);
}

/* Runs an instruction whose first operand was the register in `column`. */
static bool set_rule(struct machine *machine, uint8_t opcode, enum column column)
{
    int16_t *rule = &machine->row.rules[column];

    *rule = RULE_UNKNOWN;
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        *rule = read_saved_rule(machine, opcode == DW_CFA_offset_extended_sf);
        return true;
    case DW_CFA_restore_extended:
        *rule = machine->initial.rules[column];
        return true;
    case DW_CFA_same_value:
        *rule = RULE_UNCHANGED;
        return true;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        bytes_uleb(&machine->code);
        return true;
    case DW_CFA_expression:
        *rule = read_expression_rule(machine);
        return true;
    case DW_CFA_val_expression:
        read_expression(machine);
        return true;
    default:
        return opcode == DW_CFA_undefined;
    }
}

/* False if `opcode` is not one that defines the CFA. */
static bool define_cfa(struct machine *machine, uint8_t opcode)
{
    struct row *row = &machine->row;

    if (opcode == DW_CFA_def_cfa_expression) {
        read_cfa_expression(machine);
        return true;
    }

    bool has_register = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
                        opcode == DW_CFA_def_cfa_register;
    if (has_register)
        row->cfa_base = read_column(machine);

    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        row->cfa_offset = bytes_uleb(&machine->code);
    else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        row->cfa_offset = read_factored(machine, true);
    else if (!has_register)
        return false;
    row->cfa_is_stored = false;
    return true;
}

static bool run_extended(struct machine *machine, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* the walker strips every return address */
        return true;
    case DW_CFA_GNU_args_size:
        bytes_uleb(&machine->code);
        return true;
    case DW_CFA_advance_loc1:
        advance(machine, BYTES_READ(&machine->code, uint8_t));
        return true;
    case DW_CFA_advance_loc2:
        advance(machine, BYTES_READ(&machine->code, uint16_t));
        return true;
    case DW_CFA_advance_loc4:
        advance(machine, BYTES_READ(&machine->code, uint32_t));
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    default:
        return define_cfa(machine, opcode) || set_rule(machine, opcode, read_column(machine));
    }
}

static bool run_one(struct machine *machine)
{
    uint8_t opcode = BYTES_READ(&machine->code, uint8_t);
    uint8_t operand = opcode & OPERAND_MASK;

    switch (opcode & ~OPERAND_MASK) {
    case DW_CFA_advance_loc:
        advance(machine, operand);
        return true;
    case DW_CFA_offset:
        return set_rule(machine, DW_CFA_offset_extended, column_of(machine, operand));
    case DW_CFA_restore:
        return set_rule(machine, DW_CFA_restore_extended, column_of(machine, operand));
    default:
        return run_extended(machine, opcode);
    }
}

static bool run(struct machine *machine, struct bytes code)
{
    machine->code = code;
    while (machine->code.left != 0 && !machine->arrived) {
        if (!run_one(machine))
            return false;
    }
    return !machine->code.failed;
}

static bool is_saved_in_frame(const struct row *row, enum column column)
{
    int offset = row->rules[column];
    return offset < 0 && (uint64_t)-offset <= row->cfa_offset && -offset % sizeof(uintptr_t) == 0;
}

static bool realigned_row_to_step(const struct row *row, struct frame_step *step)
{
    uint64_t depth = -row->cfa_offset;
    if (depth == 0 || !frame_can_span(0, depth) || row->rules[COLUMN_FP] != RULE_AT_FP ||
        row->rules[COLUMN_PC] != -(int)sizeof(uintptr_t))
        return false;
    *step = (struct frame_step){.cfa_offset = -(int32_t)depth,
                                .pc_offset = row->rules[COLUMN_PC],
                                .flags = STEP_FROM_FP | STEP_REALIGNED};
    return true;
}

static bool row_to_step(const struct row *row, struct frame_step *step)
{
    /* Code that switches stacks gives sp a rule of its own. */
    if (row->rules[COLUMN_SP] != RULE_UNCHANGED)
        return false;
    if (row->cfa_is_stored)
        return realigned_row_to_step(row, step);
    if (row->cfa_base != COLUMN_SP && row->cfa_base != COLUMN_FP)
        return false;
    if (!frame_can_span(0, row->cfa_offset) || !is_saved_in_frame(row, COLUMN_PC))
        return false;

    bool fp_saved = is_saved_in_frame(row, COLUMN_FP);
    bool fp_lost = !fp_saved && row->rules[COLUMN_FP] != RULE_UNCHANGED;
    *step = (struct frame_step){
        .cfa_offset = (int32_t)row->cfa_offset,
        .pc_offset = row->rules[COLUMN_PC],
        .fp_offset = (int16_t)(fp_saved ? row->rules[COLUMN_FP] : 0),
        .flags = (row->cfa_base == COLUMN_FP ? STEP_FROM_FP : 0) | (fp_lost ? STEP_LOSES_FP : 0),
    };
    return true;
}

bool cfi_find_step(const struct frame_description *description, struct cfi_registers registers,
                   uintptr_t pc, struct frame_step *step)
{
    struct machine machine = {
        .description = description,
        .registers = registers,
        .distance = pc - description->start,
        .row.cfa_base = COLUMN_OTHER,
    };

    if (!run(&machine, description->common_instructions))
        return false;
    machine.initial = machine.row;
    return run(&machine, description->instructions) && row_to_step(&machine.row, step);
}
