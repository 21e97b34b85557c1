/*
 * Fuzzes the trace tool from its main(): the files, the clocks, the merge and every view. An input
 * is a byte for the view, a byte for the options, and then the nodes' files one after another.
 * Checksums are made right, or no change would get past them.
 */
#pragma clang section bss = "" data = ""
#undef realloc
#undef calloc
#undef free

#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <lib/trace_format.h>

#include "input.h"
#include "json.h"

#define MOST_FILES 3
#define MOST_ALLOCATIONS (1 << 16)

extern char __start_program_bss[], __stop_program_bss[];
extern char __start_program_data[], __stop_program_data[];

static const char *const views[] = { "text",	"csv",	 "binary", "perfetto",
				     "summary", "locks", "misses" };
static const char *const options[] = { "raw=1",	    "flush_period=500", "nodes=2",  "cpus=2",
				       "from=1200", "events=rpc,lock",	"thread=1", "slowest=100" };

static int files[MOST_FILES], nr_files;
static void *allocations[MOST_ALLOCATIONS];
static size_t nr_allocations;
static jmp_buf exited;

struct capture {
	char *text;
	size_t size;
};

void program_exit(int status)
{
	assert(status == 2);
	longjmp(exited, 1);
}

int program_open(const char *path, int flags)
{
	int file = files[path[0] - '0'];

	assert(!lseek(file, 0, SEEK_SET));
	return file;
}

static void forget(void *memory)
{
	for (size_t i = nr_allocations; memory && i--;) {
		if (allocations[i] == memory) {
			allocations[i] = allocations[--nr_allocations];
			return;
		}
	}
}

static void *note(void *memory)
{
	assert(nr_allocations < MOST_ALLOCATIONS);
	return allocations[nr_allocations++] = memory;
}

void *program_realloc(void *memory, size_t size)
{
	forget(memory);
	return note(realloc(memory, size));
}

void *program_calloc(size_t count, size_t size)
{
	return note(calloc(count, size));
}

void program_free(void *memory)
{
	forget(memory);
	free(memory);
}

/* Out of ASan's sight, since the sections include its guard zones. */
static void copy_unchecked(void *to, const void *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void restart_program(void)
{
	size_t bss_size = __stop_program_bss - __start_program_bss;
	size_t data_size = __stop_program_data - __start_program_data;
	static char *zeros, *first_data;

	if (!zeros) {
		zeros = calloc(1, bss_size);
		first_data = malloc(data_size);
		copy_unchecked(first_data, __start_program_data, data_size);
		for (int i = 0; i < MOST_FILES; i++)
			files[i] = memfd_create("trace", 0);
	}
	copy_unchecked(__start_program_bss, zeros, bss_size);
	copy_unchecked(__start_program_data, first_data, data_size);
}

static void begin_file(void)
{
	assert(!ftruncate(files[nr_files], 0) && !lseek(files[nr_files], 0, SEEK_SET));
	nr_files++;
}

/* A description that follows other chunks begins the next file. Other bytes stay as damage. */
static void write_files(struct input input)
{
	bool in_description = true;

	nr_files = 0;
	begin_file();
	while (input.left) {
		struct trace_chunk header = { 0 }, *chunk;
		const u8 *next = memmem(input.bytes + 1, input.left - 1, "LTRC", 4);
		size_t size = next ? (size_t)(next - input.bytes) : input.left;

		memcpy(&header, input.bytes, min(size, sizeof(header)));
		chunk = calloc(1, size + sizeof(header));
		take_bytes(&input, chunk, size);
		/* A byte that is put in or taken out moves the size along, unless that is absurd. */
		if (size >= sizeof(header) && header.size <= TRACE_MAX_PAYLOAD) {
			chunk->size = ALIGN(size - sizeof(header), 8);
			chunk->checksum = trace_checksum(chunk);
			size = sizeof(header) + chunk->size;
		}
		if (header.kind == TRACE_CHUNK_ABOUT && !in_description && nr_files < MOST_FILES)
			begin_file();
		in_description = header.kind == TRACE_CHUNK_ABOUT;
		assert(write(files[nr_files - 1], chunk, size) == (ssize_t)size);
		free(chunk);
	}
}

/* False if it refused the files. */
static bool run_program(int argc, char **argv, struct capture *out, struct capture *facts)
{
	FILE *real_out = stdout, *real_errors = stderr;
	volatile bool finished = false;

	stdout = open_memstream(&out->text, &out->size);
	stderr = open_memstream(&facts->text, &facts->size);
	if (!setjmp(exited))
		finished = !program_main(argc, argv);
	fclose(stdout);
	fclose(stderr);
	stdout = real_out;
	stderr = real_errors;
	while (nr_allocations)
		free(allocations[--nr_allocations]);
	return finished;
}

/* No text from a file may steer a terminal, add a column, or start a cell as a formula does. */
static void check_lines(const char *text, bool is_csv)
{
	bool quoted = false;

	for (int commas = 0; *text; text++) {
		assert(*text == '\n' || ((u8)*text >= ' ' && *text != 127));
		quoted ^= *text == '"';
		if (is_csv && *text == ',' && !quoted && ++commas >= 5)
			assert(!strchr("=+-@", text[1 + (text[1] == '"')]));
		if (is_csv && *text == '\n') {
			assert(commas == 7 && !quoted);
			commas = 0;
		}
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct input input = { bytes, size };
	const char *view = views[take(&input, 1) % ARRAY_SIZE(views)];
	char words[3 + ARRAY_SIZE(options) + MOST_FILES][24], *argv[ARRAY_SIZE(words)];
	struct capture out, facts;
	int argc = 0, option;

	restart_program();
	strcpy(words[argc++], "lego-trace");
	strcpy(words[argc++], view);
	for_each_set_bit(option, take(&input, 1))
		strcpy(words[argc++], options[option]);
	strcpy(words[argc++], "--");
	write_files(input);
	for (int i = 0; i < nr_files; i++)
		sprintf(words[argc++], "%d", i);
	for (int i = 0; i < argc; i++)
		argv[i] = words[i];
	if (run_program(argc, argv, &out, &facts)) {
		if (!strcmp(view, "perfetto"))
			assert(is_json(out.text));
		else if (strcmp(view, "binary"))
			check_lines(out.text, !strcmp(view, "csv"));
	}
	assert(is_json(facts.text));
	free(out.text);
	free(facts.text);
	return 0;
}
