/* Finding files, and the commands ls, cat and echo. */
#include <lego/files.h>
#include <lego/left_out.h>
#include <lib/string.h>
#include <lib/text.h>

bool initrd_find(const char *path, struct cpio_file *file)
{
	size_t position = 0;

	while (*path == '/' || !strncmp(path, "./", 2))
		path++;
	while (initrd_next(&position, file) == CPIO_FILE)
		if (!strcmp(file->name, path))
			return true;
	return false;
}

static bool is_directory(const struct kernel_file *file)
{
	return file->path[strlen(file->path) - 1] == '/';
}

const struct kernel_file *kernel_file_find(const char *path)
{
	const struct kernel_file *file;

	for_each_registered(file, file)
		if (!strncmp(path, file->path, strlen(file->path) + !is_directory(file)))
			return file;
	return NULL;
}

static int no_such_file(struct output *out, const char *path)
{
	/* The folder stands and falls with its control file. */
	bool is_prof = !strcmp(path, "/prof") || !strcmp(path, "/prof/");

	return fail_if_left_out(out, "file", is_prof ? "/prof/kpctl" : path) ?:
		       fail(out, "no file '%.200s' on this node; `ls` lists the files", path);
}

int kernel_file_show(struct output *out, const char *path)
{
	const struct kernel_file *file = kernel_file_find(path);

	if (!file)
		return no_such_file(out, path);
	if (!file->show)
		return fail(out, "%s cannot be read", path);
	return file->show(out, path + strlen(file->path));
}

int kernel_file_write(struct output *out, const char *path, int argc, const char **argv)
{
	const struct kernel_file *file = kernel_file_find(path);
	struct cpio_file member;

	if (!file && !initrd_find(path, &member))
		return no_such_file(out, path);
	if (!file || !file->write)
		return fail(out, "%s is read-only", path);
	return file->write(out, argc, argv);
}

int show_closing_report(struct output *out, const struct kernel_file *file)
{
	return !file->has_news || file->has_news() ? file->show(out, "") : 0;
}

int show_closing_reports(struct output *out)
{
	const struct kernel_file *file;
	int status = 0;

	for (int rank = 1; rank <= LAST_CLOSING_RANK; rank++)
		for_each_registered(file, file)
			if (file->closing_rank == rank)
				status |= show_closing_report(out, file);
	return status;
}

static void show_text(struct output *out, const char *text, size_t size)
{
	for (struct lines lines = LINES_OF(text, size); next_line(&lines, LOG_LINE_MAX / 2);)
		out_line(out, "%.*s", lines.length, lines.line);
}

static int cat_command(struct output *out, int argc, const char **argv)
{
	struct cpio_file member;

	for (int i = 0; i < argc; i++) {
		if (initrd_find(argv[i], &member))
			show_text(out, member.data, member.size);
		else if (kernel_file_show(out, argv[i]))
			return -1;
	}
	return 0;
}
DEFINE_COMMAND(cat, cat_command, 1, MAX_WORDS, "FILE...", "print reports or other files");

static int ls_command(struct output *out, int argc, const char **argv)
{
	const char *prefix = argc ? argv[0] : "/";
	const struct kernel_file *file;
	struct cpio_file member;
	size_t position = 0;
	int listed = 0;

	for_each_registered(file, file) {
		char path[64];

		format(path, sizeof(path), "%s%s", file->path, is_directory(file) ? "NAME" : "");
		if (!strncmp(path, prefix, strlen(prefix)) && ++listed)
			out_line(out, "%-24s %s", path, file->help);
	}
	while (initrd_next(&position, &member) == CPIO_FILE)
		if (prefix[0] == '/' && !strncmp(member.name, prefix + 1, strlen(prefix + 1)) &&
		    ++listed)
			out_line(out, "/%-23s %zu bytes", member.name, member.size);
	return listed || !argc ? 0 : no_such_file(out, prefix);
}
DEFINE_COMMAND(ls, ls_command, 0, 1, "[FOLDER]", "list the files");

static int echo_command(struct output *out, int argc, const char **argv)
{
	char line[LOG_LINE_MAX] = "";

	for (int i = 0; i < argc; i++) {
		if (argv[i] == split_redirect && i + 2 != argc)
			return fail(out, "'>' needs one file after it; usage: echo WORDS > FILE");
		if (argv[i] == split_redirect)
			return kernel_file_write(out, argv[i + 1], i, argv);
		format_append(line, sizeof(line), "%s%s", i ? " " : "", argv[i]);
	}
	out_line(out, "%s", line);
	return 0;
}
DEFINE_COMMAND(echo, echo_command, 0, MAX_WORDS, "WORDS [> FILE]", "write to a control file");
