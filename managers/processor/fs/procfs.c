/* Files that the kernel makes up: the parts of /proc and /sys that runtimes read, and /prof. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/smp.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../user/syscall.h"

#define FIRST_BRAND_LEAF 0x80000002

/* A file is made when it is opened, so that it reads as one whole. */
static int open_made_up(struct file *file)
{
	int error = (file->flags & O_ACCMODE) == O_WRONLY ?
			    0 :
			    file->inode->made_up->show(file->inode, &file->content);
	const struct kernel_file *report = kernel_file_find(file->path);

	if (file->flags & O_ACCMODE && !(report && report->write))
		return report ? -EROFS : -EACCES;
	return error ?: file->content.failed ? -ENOMEM : 0;
}

static long read_made_up(struct file *file, struct io *io)
{
	size_t size = min(io->size,
			  file->content.length - min(file->content.length, (size_t)io->position));

	memcpy(io->bytes, file->content.bytes + io->position, size);
	return size;
}

/* Each line of a write is one command. What is wrong with it goes to the log. */
static long write_control(struct file *file, struct io *io)
{
	const char *words[MAX_WORDS];
	char line[COMMAND_MAX];

	for (struct lines lines = LINES_OF(io->bytes, io->size); next_line(&lines, WHOLE_LINES);) {
		int count;

		if (format(line, sizeof(line), "%.*s", lines.length, lines.line) >= sizeof(line))
			return -E2BIG;
		count = command_split(&log_output, line, words);
		if (count < 0 ||
		    (count && kernel_file_write(&log_output, file->path, count, words)))
			return -EINVAL;
	}
	return io->size;
}

const struct file_operations made_up_operations = { open_made_up, read_made_up, write_control,
						    .seekable = true };

static struct inode *make_up(struct inode *inode, const struct inode_operations *made_up,
			     long argument)
{
	if (!inode)
		return NULL;
	inode->made_up = made_up;
	inode->argument = argument;
	inode->is_fixed = true;
	if (inode_type(inode) == S_IFREG)
		inode->ops = &made_up_operations;
	return inode;
}

struct inode *made_up_inode(struct inode *folder, u32 mode, const struct inode_operations *made_up,
			    long argument)
{
	struct inode *inode = make_up(inode_new(mode), made_up, argument);

	if (inode)
		inode->links = 1;
	if (inode && inode_type(inode) == S_IFDIR)
		inode->parent = inode_get(folder);
	return inode;
}

static void show_cpuinfo(struct text *text)
{
	struct cpuid brand[4] = { cpuid(FIRST_BRAND_LEAF, 0), cpuid(FIRST_BRAND_LEAF + 1, 0),
				  cpuid(FIRST_BRAND_LEAF + 2, 0) };
	int cpu;

	for_each_online_cpu(cpu)
		text_format(
			text,
			"processor\t: %d\nmodel name\t: %s\ncpu MHz\t\t: %llu.%03llu\nphysical id\t: 0\ncore id\t\t: %d\n\n",
			cpu, (const char *)brand, clock_info.khz / 1000, clock_info.khz % 1000,
			cpu);
}

static void show_meminfo(struct text *text)
{
	struct memory_sizes sizes = memory_sizes();

	text_format(text,
		    "MemTotal: %14llu kB\nMemFree: %15llu kB\nMemAvailable: %10llu kB\n"
		    "Buffers: 0 kB\nCached: 0 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n",
		    sizes.total >> 10, sizes.free >> 10, sizes.free >> 10);
}

static void show_uptime(struct text *text)
{
	u64 ticks = uptime_ns() / NS_PER_CLOCK_TICK;

	text_format(text, "%llu.%02llu 0.00\n", ticks / 100, ticks % 100);
}

static void show_loadavg(struct text *text)
{
	for (int i = 0; i < NR_LOADS; i++)
		text_format(text, PERCENT_FORMAT " ",
			    PERCENT_ARGS(READ_ONCE(job.loads[i]), 100 * LOAD_ONE));
	text_format(text, "1/%d %d\n", READ_ONCE(job.nr_threads), READ_ONCE(job.last_id));
}

static void show_cpus(struct text *text)
{
	text_format(text, num_online_cpus() > 1 ? "0-%d\n" : "0\n", num_online_cpus() - 1);
}

static const struct system_file {
	const char *path, *text;
	void (*show)(struct text *text);
} system_files[] = {
	{ "/proc/cpuinfo", .show = show_cpuinfo },
	{ "/proc/meminfo", .show = show_meminfo },
	{ "/proc/loadavg", .show = show_loadavg },
	{ "/proc/uptime", .show = show_uptime },
	{ "/proc/mounts", .text = "tmpfs / tmpfs rw 0 0\nproc /proc proc rw 0 0\n" },
	{ "/proc/filesystems", .text = "nodev\ttmpfs\nnodev\tproc\n" },
	{ "/proc/version", .text = "Linux version " KERNEL_RELEASE "\n" },
	{ "/proc/sys/kernel/osrelease", .text = KERNEL_RELEASE "\n" },
	{ "/proc/sys/kernel/ngroups_max", .text = "32\n" },
	{ "/proc/sys/vm/max_map_count", .text = "8192\n" },
	{ "/proc/sys/vm/overcommit_memory", .text = "1\n" },
	{ "/proc/sys/net/core/somaxconn", .text = "4096\n" },
	{ "/sys/devices/system/cpu/online", .show = show_cpus },
	{ "/sys/devices/system/cpu/possible", .show = show_cpus },
	{ "/sys/devices/system/cpu/present", .show = show_cpus },
};

static int show_system_file(struct inode *inode, struct text *content)
{
	const struct system_file *file = &system_files[inode->argument];

	if (file->show)
		file->show(content);
	else
		text_append(content, file->text, strlen(file->text));
	return 0;
}

static int show_report(struct inode *inode, struct text *content)
{
	struct buffer_output buffer;
	int status;

	buffer_output_init(&buffer);
	status = kernel_file_show(&buffer.output, inode->path);
	*content =
		(struct text){ buffer.text, buffer.length, buffer.capacity, buffer.out_of_memory };
	return status ? -ENOENT : 0;
}

static struct inode *look_up_report(struct inode *folder, const char *name);

static const struct inode_operations system_file_operations = { .show = show_system_file },
				     report_operations = { .lookup = look_up_report,
							   .show = show_report },
				     proc_operations = { .lookup = process_folder_lookup,
							 .list = process_folders_list };

/* Such as /prof/points/NAME, though /prof/points is a file. */
static struct inode *look_up_report(struct inode *folder, const char *name)
{
	struct text path = { 0 };
	struct inode *inode = NULL;

	text_format(&path, "%s/%s", folder->path, name);
	if (!path.failed && kernel_file_find(path.bytes))
		inode = made_up_inode(folder, S_IFREG | 0444, &report_operations, 0);
	if (inode)
		inode->path = path.bytes;
	else
		kfree(path.bytes);
	return inode;
}

static bool add_reports(void)
{
	const struct kernel_file *file;

	for_each_registered(file, file) {
		struct inode *inode;

		if (strncmp(file->path, PROF_FOLDER, strlen(PROF_FOLDER)) ||
		    file->path[strlen(file->path) - 1] == '/')
			continue;
		inode = make_up(tree_add(file->path, S_IFREG | (file->write ? 0666 : 0444)),
				&report_operations, 0);
		if (!inode || !inode->path)
			return false;
	}
	return true;
}

bool procfs_add(void)
{
	bool made = make_up(tree_add("/proc", S_IFDIR | 0555), &proc_operations, 0) &&
		    make_up(tree_add("/sys", S_IFDIR | 0555), NULL, 0) &&
		    make_up(tree_add("/prof", S_IFDIR | 0555), NULL, 0);

	for (size_t i = 0; made && i < ARRAY_SIZE(system_files); i++)
		made = make_up(tree_add(system_files[i].path, S_IFREG | 0444),
			       &system_file_operations, i);
	for (int cpu = 0; made && cpu < num_online_cpus(); cpu++) {
		char path[40];

		format(path, sizeof(path), "/sys/devices/system/cpu/cpu%d", cpu);
		made = tree_add(path, S_IFDIR | 0555);
	}
	return made && add_reports();
}
