/* The files that a node has: reports and control files made by the kernel, and the initrd's. */
#ifndef LEGO_FILES_H
#define LEGO_FILES_H

#include <lego/command.h>
#include <lib/cpio.h>

struct kernel_file {
	const char *path; /* one that ends in '/' stands for every name below it */
	const char *help;
	int (*show)(struct output *out, const char *name_below);
	command_function_t *write;

	/* Power-off and a panic print the files with a rank, lowest first, if they have news. */
	int closing_rank;
	bool (*has_news)(void);
};

#define LAST_CLOSING_RANK 99

#define DEFINE_FILE(id, ...)                                         \
	static const struct kernel_file id##_file = { __VA_ARGS__ }; \
	REGISTER(file, id, id##_file)

const struct kernel_file *kernel_file_find(const char *path);
int kernel_file_show(struct output *out, const char *path);
int kernel_file_write(struct output *out, const char *path, int argc, const char **argv);
int show_closing_report(struct output *out, const struct kernel_file *file);
int show_closing_reports(struct output *out);

/* The path may leave out the leading '/'. */
bool initrd_find(const char *path, struct cpio_file *file);

/* *position starts at 0. */
enum cpio_result initrd_next(size_t *position, struct cpio_file *file);

#endif
