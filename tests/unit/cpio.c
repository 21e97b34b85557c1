/* The initrd reader, on whole, cut and damaged archives. */
#include "unit.h"

#include <lib/cpio.h>

#define MEMBERS 5

static struct {
	char name[12], data[20];
	size_t end;
} members[MEMBERS];

static char archive[1024];
static size_t archive_size;

/* Returns where the member's data ends. */
static size_t append(const char *name, const char *data)
{
	char *at = archive + archive_size;

	at += sprintf(at, "070701%048d%08zX%032d%08zx%08d%s", 0, strlen(data), 0, strlen(name) + 1,
		      0, name);
	at = stpcpy(archive + ALIGN(at + 1 - archive, 4), data);
	archive_size = ALIGN(at - archive, 4);
	return at - archive;
}

static void make_archive(void)
{
	memset(archive, 0, sizeof(archive));
	archive_size = 0;
	for (int i = 0; i < MEMBERS; i++) {
		char *name = random_text(members[i].name, sizeof(members[i].name), "ab. ");
		char *data = random_text(members[i].data, sizeof(members[i].data), "0701\n");

		members[i].end = append(name, data);
	}
	append("TRAILER!!!", "");
}

/* A copy of the very size, so that ASan sees a read past the end. */
static char *copy_of_archive(size_t size)
{
	return memcpy(malloc(size), archive, size);
}

static void gives_each_member_that_is_whole(void **state)
{
	for (int round = 0; round < 10; round++) {
		make_archive();
		for (size_t size = 0; size <= archive_size; size++) {
			char *copy = copy_of_archive(size);
			enum cpio_result result;
			struct cpio_file file;
			size_t offset = 0;

			for (int i = 0; i < MEMBERS && members[i].end <= size; i++) {
				assert_int_equal(cpio_next(copy, size, &offset, &file), CPIO_FILE);
				assert_string_equal(file.name, members[i].name);
				assert_int_equal(file.size, strlen(members[i].data));
				assert_memory_equal(file.data, members[i].data, file.size);
			}
			result = cpio_next(copy, size, &offset, &file);
			assert_int_equal(result,
					 !size || size == archive_size ? CPIO_END : CPIO_DAMAGED);
			free(copy);
		}
	}
}

static void bad_headers_are_damage(void **state)
{
	static const struct {
		int at;
		const char *text;
	} faults[] = {
		{ 0, "070707" },			/* the old format */
		{ 54, "ffffffff" },			/* the file's size */
		{ 54, "0000z000" }, { 94, "ffffffff" }, /* the name's size */
		{ 94, "00000000" }, { 94, "00000002" }, /* which then has no NUL */
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct cpio_file file;
		size_t offset = 0;

		archive_size = 0;
		append("name", "data");
		memcpy(archive + faults[i].at, faults[i].text, strlen(faults[i].text));
		assert_int_equal(cpio_next(archive, archive_size, &offset, &file), CPIO_DAMAGED);
	}
}

static void random_damage_never_leads_outside(void **state)
{
	for (int round = 0; round < 5000; round++) {
		size_t offset = 0, before = 0;
		struct cpio_file file;
		char *copy;

		make_archive();
		copy = copy_of_archive(archive_size);
		for (int i = 0; i < 8; i++)
			copy[random_below(archive_size)] = random_of("0123fkm,\xff");
		for (; cpio_next(copy, archive_size, &offset, &file) == CPIO_FILE;
		     before = offset) {
			assert_true(offset > before);
			assert_true(file.name + strlen(file.name) < (const char *)file.data);
			assert_true((const char *)file.data + file.size <= copy + archive_size);
		}
		free(copy);
	}
}

UNIT_MAIN(CASE(gives_each_member_that_is_whole), CASE(bad_headers_are_damage),
	  CASE(random_damage_never_leads_outside))
