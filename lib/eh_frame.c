/* The format is DWARF's call frame information, with the changes of the System V x86-64 ABI. */
#include <lib/eh_frame.h>
#include <lib/search.h>
#include <lib/sort.h>
#include <lib/string.h>

#define REGISTER_BP 6
#define REGISTER_SP 7
#define REGISTER_RETURN 16
#define NO_REGISTER 255
#define PC_RELATIVE 0x10
#define REMEMBERED_ROWS 4

enum {
	CFA_ADVANCE_1 = 2,
	CFA_ADVANCE_2,
	CFA_ADVANCE_4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER,
	CFA_RESTORE_STATE,
	CFA_DEFINE,
	CFA_DEFINE_REGISTER,
	CFA_DEFINE_OFFSET,
	CFA_DEFINE_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_SIGNED,
	CFA_ARGUMENTS_SIZE = 0x2e,
	CFA_ADVANCE = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

/* A read past the end sets `failed`, and gives zeros. */
struct reader {
	const struct eh_frame *frame;
	size_t at, end;
	bool failed;
};

struct record {
	struct reader common, own; /* the instructions */
	u64 start, size, code_step;
	s64 data_step;
	bool is_signal;
};

struct row {
	u64 base_register, offset, saved_bp;
	bool outermost, lost_bp, lost_return;
};

static u64 read_bytes(struct reader *reader, size_t size)
{
	u64 value = 0;

	reader->failed |= size > reader->end - reader->at;
	if (reader->failed)
		return 0;
	for (size_t i = 0; i < size; i++)
		value |= (u64)reader->frame->data[reader->at++] << 8 * i;
	return value;
}

static u64 read_leb(struct reader *reader, bool is_signed)
{
	u64 value = 0, byte = 0x80;
	int shift = 0;

	for (; byte & 0x80 && shift < 64; shift += 7)
		value |= ((byte = read_bytes(reader, 1)) & 0x7f) << shift;
	return is_signed && byte & 0x40 && shift < 64 ? value | U64_MAX << shift : value;
}

static void skip(struct reader *reader, u64 size)
{
	reader->failed |= size > reader->end - reader->at;
	reader->at += reader->failed ? 0 : size;
}

static u64 read_pointer(struct reader *reader, u8 encoding)
{
	u64 base = (encoding & 0x70) == PC_RELATIVE ? reader->frame->address + reader->at : 0;

	if ((encoding & 7) == 3)
		return base +
		       (encoding & 8 ? (u64)(s32)read_bytes(reader, 4) : read_bytes(reader, 4));
	reader->failed |= encoding & 3;
	return base + read_bytes(reader, 8);
}

static struct reader open_record(const struct eh_frame *frame, size_t offset)
{
	struct reader reader = { frame, min(offset, frame->size), frame->size, false };
	u64 length = read_bytes(&reader, 4);

	reader.failed |= !length || length > reader.end - reader.at;
	reader.end = reader.failed ? reader.at : reader.at + length;
	return reader;
}

/* Reads what a function's record shares with others, and returns how its addresses are encoded. */
static u8 read_common(struct record *record, bool *has_extras)
{
	struct reader *reader = &record->common;
	char letters[8] = "";
	u8 encoding = 0;

	reader->failed |= read_bytes(reader, 4);
	skip(reader, 1);
	for (size_t i = 0; (letters[i] = read_bytes(reader, 1)) && !reader->failed; i++)
		reader->failed |= i == sizeof(letters) - 2;
	record->code_step = read_leb(reader, false);
	record->data_step = read_leb(reader, true);
	reader->failed |= read_leb(reader, false) != REGISTER_RETURN;
	*has_extras = letters[0] == 'z';
	for (const char *letter = letters; *letter && !reader->failed; letter++) {
		if (*letter == 'z' || *letter == 'L')
			read_leb(reader, false);
		else if (*letter == 'P')
			read_pointer(reader, read_bytes(reader, 1));
		else if (*letter == 'R')
			encoding = read_bytes(reader, 1);
		else
			reader->failed |= !(record->is_signal = *letter == 'S');
	}
	return encoding;
}

static bool read_record(const struct eh_frame *frame, size_t offset, struct record *record)
{
	struct reader own = open_record(frame, offset);
	u64 distance = read_bytes(&own, 4);
	bool has_extras;
	u8 encoding;

	if (!distance || distance > offset + 4)
		return false;
	*record = (struct record){ .common = open_record(frame, offset + 4 - distance) };
	encoding = read_common(record, &has_extras);
	record->start = read_pointer(&own, encoding);
	record->size = read_pointer(&own, encoding & 0xf);
	if (has_extras)
		skip(&own, read_leb(&own, false));
	record->own = own;
	return !own.failed && !record->common.failed;
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct eh_entry *)left)->start,
		       ((const struct eh_entry *)right)->start);
}

void eh_frame_index(struct eh_frame *frame)
{
	struct reader reader = open_record(frame, 0);
	struct record record;

	frame->count = 0;
	for (size_t at = 0; !reader.failed && at <= U32_MAX;
	     reader = open_record(frame, at = reader.end)) {
		if (!frame->entries)
			frame->count++;
		else if (read_record(frame, at, &record) && record.start - frame->base <= U32_MAX)
			frame->entries[frame->count++] =
				(struct eh_entry){ record.start - frame->base, at };
	}
	if (frame->entries)
		sort(frame->entries, frame->count, sizeof(*frame->entries), by_start);
}

/* A register's new rule: at this offset from the top, or with 0 unchanged, or else `lost` to us. */
static void set_rule(struct row *row, u64 number, u64 offset, bool lost)
{
	if (number == REGISTER_BP) {
		row->saved_bp = offset;
		row->lost_bp = lost;
	} else if (number == REGISTER_RETURN) {
		row->lost_return = lost || (offset && offset != (u64)-8);
	}
}

/* The one expression in common use is a PLT's: an entry has pushed a word after its 11th byte. */
static void define_by_expression(struct reader *reader, struct row *row, u64 address)
{
	static const char plt[] = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22";
	u64 size = read_leb(reader, false);
	const u8 *expression = reader->frame->data + reader->at;

	skip(reader, size);
	row->base_register =
		!reader->failed && size == sizeof(plt) - 1 && !memcmp(expression, plt, size) ?
			REGISTER_SP :
			NO_REGISTER;
	row->offset = address % 16 >= 11 ? 16 : 8;
}

static void change_row(struct reader *reader, const struct record *record, u8 operation,
		       struct row *row, u64 address)
{
	bool has_number = operation >= CFA_OFFSET_EXTENDED && operation <= CFA_OFFSET_SIGNED &&
			  operation != CFA_DEFINE_OFFSET && operation != CFA_DEFINE_EXPRESSION;
	u64 number = has_number ? read_leb(reader, false) : operation & 0x3f;

	switch (operation & 0xc0 ?: operation) {
	case CFA_OFFSET:
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_SIGNED:
		set_rule(row, number,
			 read_leb(reader, operation == CFA_OFFSET_SIGNED) * record->data_step,
			 false);
		break;
	case CFA_RESTORE:
	case CFA_RESTORE_EXTENDED:
	case CFA_SAME_VALUE:
		set_rule(row, number, 0, false);
		break;
	case CFA_UNDEFINED:
		row->outermost |= number == REGISTER_RETURN;
		break;
	case CFA_REGISTER:
		read_leb(reader, false);
		set_rule(row, number, 0, true);
		break;
	case CFA_EXPRESSION:
		skip(reader, read_leb(reader, false));
		set_rule(row, number, 0, true);
		break;
	case CFA_DEFINE:
		row->base_register = number;
		/* fall through */
	case CFA_DEFINE_OFFSET:
		row->offset = read_leb(reader, false);
		break;
	case CFA_DEFINE_REGISTER:
		row->base_register = number;
		break;
	case CFA_DEFINE_EXPRESSION:
		define_by_expression(reader, row, address);
		break;
	case CFA_ARGUMENTS_SIZE:
		read_leb(reader, false);
		break;
	default:
		reader->failed |= operation;
	}
}

/* Runs instructions until the row is that of the address. */
static bool run(struct reader *reader, const struct record *record, struct row *row, u64 address)
{
	struct row remembered[REMEMBERED_ROWS];
	u64 reached = record->start;
	int depth = 0;

	while (reader->at < reader->end && !reader->failed && reached <= address) {
		u8 operation = read_bytes(reader, 1);

		if ((operation & 0xc0) == CFA_ADVANCE)
			reached += (operation & 0x3f) * record->code_step;
		else if (operation >= CFA_ADVANCE_1 && operation <= CFA_ADVANCE_4)
			reached += read_bytes(reader, 1 << (operation - CFA_ADVANCE_1)) *
				   record->code_step;
		else if (operation == CFA_REMEMBER && depth < REMEMBERED_ROWS)
			remembered[depth++] = *row;
		else if (operation == CFA_RESTORE_STATE && depth)
			*row = remembered[--depth];
		else if (operation == CFA_REMEMBER || operation == CFA_RESTORE_STATE)
			return false;
		else
			change_row(reader, record, operation, row, address);
	}
	return !reader->failed;
}

bool eh_rule_at(const struct eh_frame *frame, u64 address, struct eh_rule *rule)
{
	size_t below =
		count_at_or_below(frame->entries, frame->count, start, address - frame->base);
	struct row row = { .base_register = NO_REGISTER };
	struct record record;

	if (!below || !read_record(frame, frame->entries[below - 1].offset, &record) ||
	    address - record.start >= record.size)
		return false;
	*rule = (struct eh_rule){ .is_signal = record.is_signal };
	if (record.is_signal)
		return true;
	if (!run(&record.common, &record, &row, address) ||
	    !run(&record.own, &record, &row, address))
		return false;
	*rule = (struct eh_rule){ row.base_register == REGISTER_BP, row.outermost, false,
				  row.offset, row.saved_bp };
	return row.outermost ||
	       (!row.lost_bp && !row.lost_return &&
		(row.base_register == REGISTER_BP || row.base_register == REGISTER_SP));
}
