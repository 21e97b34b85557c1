/* /proc/self and /proc/PID. Each inode's argument is the process's id. */
#include <lego/mm.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../mm/vma.h"
#include "../user/syscall.h"

/* A process at one moment, with a reference to its memory. */
struct snapshot {
	int pid, parent, group, session, threads;
	char name[TASK_NAME_SIZE], state;
	struct credentials ids;
	struct usage usage, children;
	u64 started_at, size, pages;
	u64 ignored, caught; /* signals */
	struct address_space *space;
};

static long take(struct snapshot *shot, const struct process *process)
{
	*shot = (struct snapshot){ process->pid,
				   process->parent ? process->parent->pid : INIT_PID,
				   process->group,
				   process->session,
				   process->nr_threads,
				   .state = process->zombie  ? 'Z' :
					    process->stopped ? 'T' :
							       'S',
				   .ids = process->ids,
				   .usage = process_usage(process),
				   .children = process->children,
				   .started_at = process->started_at,
				   .space = process->space };
	memcpy(shot->name, process->name, sizeof(shot->name));
	for (const struct list_head *node = process->threads.next; node != &process->threads;
	     node = node->next)
		shot->state =
			READ_ONCE(container_of(node, struct user_thread, node)->activity) & 1 ?
				'R' :
				shot->state;
	for (int signal = 1; signal <= SIGRTMAX; signal++) {
		if (process->actions[signal].handler == SIG_IGN)
			shot->ignored |= 1ULL << (signal - 1);
		else if (process->actions[signal].handler != SIG_DFL)
			shot->caught |= 1ULL << (signal - 1);
	}
	if (shot->space)
		__atomic_fetch_add(&shot->space->refs, 1, __ATOMIC_RELAXED);
	return 0;
}

static void measure(struct snapshot *shot)
{
	if (!shot->space)
		return;
	shot->pages = READ_ONCE(shot->space->pages->nr_pages);
	down_read(&shot->space->lock);
	for (int i = 0; i < shot->space->vmas.count; i++)
		shot->size += shot->space->vmas.ranges[i].end - shot->space->vmas.ranges[i].start;
	up_read(&shot->space->lock);
}

static void show_stat(struct snapshot *shot, struct text *text)
{
	const struct miss_counts *misses = &shot->usage.misses;
	u64 times[4];

	measure(shot);
	times_fill(times, &shot->usage, &shot->children);
	text_format(
		text,
		"%d (%s) %c %d %d %d 0 -1 0 %llu 0 %llu 0 %llu %llu %llu %llu 20 0 %d 0 %llu %llu %llu %llu",
		shot->pid, shot->name, shot->state, shot->parent, shot->group, shot->session,
		misses->all - misses->remote, misses->remote, times[0], times[1], times[2],
		times[3], shot->threads,
		ticks_to_ns(shot->started_at - clock_info.boot_ticks) / NS_PER_CLOCK_TICK,
		shot->size, shot->pages, RLIM_INFINITY);
	for (int field = 26; field <= 52; field++)
		text_format(text, field < 52 ? " 0" : " 0\n");
}

static void show_statm(struct snapshot *shot, struct text *text)
{
	measure(shot);
	text_format(text, "%llu %llu 0 0 0 %llu 0\n", shot->size / PAGE_SIZE, shot->pages,
		    shot->pages);
}

static void show_status(struct snapshot *shot, struct text *text)
{
	const u32 *user = shot->ids.user, *group = shot->ids.group;

	measure(shot);
	text_format(
		text,
		"Name:\t%s\nState:\t%c\nTgid:\t%d\nPid:\t%d\nPPid:\t%d\nUid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\nVmSize:\t%8llu kB\nVmRSS:\t%8llu kB\nThreads:\t%d\n",
		shot->name, shot->state, shot->pid, shot->pid, shot->parent, user[0], user[1],
		user[2], user[1], group[0], group[1], group[2], group[1], shot->size >> 10,
		shot->pages * PAGE_SIZE >> 10, shot->threads);
	text_format(text, "VmHWM:\t%8llu kB\nSigIgn:\t%016llx\nSigCgt:\t%016llx\n",
		    shot->usage.peak_pages * PAGE_SIZE >> 10, shot->ignored, shot->caught);
}

static void show_comm(struct snapshot *shot, struct text *text)
{
	text_format(text, "%s\n", shot->name);
}

static void show_maps(struct snapshot *shot, struct text *text)
{
	struct address_space *space = shot->space;

	if (!space)
		return;
	down_read(&space->lock);
	for (int i = space->vmas.count - 1; i >= 0; i--) {
		const struct range *vma = &space->vmas.ranges[i];
		const struct mapped_file *file = vma_file(space, vma->value);
		const char *name = file			? file->inode->path :
				   vma->end == USER_END ? "[stack]" :
				   vma->end > space->heap_start && vma->start < space->heap_end ?
							  "[heap]" :
							  NULL;

		text_format(text, "%08lx-%08lx %c%c%c%c %08llx 00:%02d %-8llu %s\n", vma->start,
			    vma->end, vma->value & PROT_READ ? 'r' : '-',
			    vma->value & PROT_WRITE ? 'w' : '-', vma->value & PROT_EXEC ? 'x' : '-',
			    vma->value & VMA_SHARED ? 's' : 'p',
			    file ? vma->start + file->shift : 0, !!file,
			    file ? file->inode->number : 0, name ?: "");
	}
	up_read(&space->lock);
}

static void show_cmdline(struct snapshot *shot, struct text *text)
{
	struct address_space *space = shot->space;
	char part[256];

	for (unsigned long at = space ? space->arguments : 0, step; at && at < space->environment;
	     at += step) {
		step = min(space->environment - at, sizeof(part) - at % sizeof(part));
		if (copy_from_space(space, part, at, step))
			break;
		text_append(text, part, step);
	}
}

static const struct process_file {
	const char *name;
	void (*show)(struct snapshot *shot, struct text *text);
} process_files[] = { { "stat", show_stat }, { "statm", show_statm }, { "status", show_status },
		      { "comm", show_comm }, { "maps", show_maps },   { "cmdline", show_cmdline } };

/* Its argument has the file's number too. */
static int show_process_file(struct inode *inode, struct text *content)
{
	struct snapshot shot;
	int error = WITH_PROCESS(process, (int)inode->argument, take(&shot, process));

	if (error)
		return error;
	process_files[inode->argument >> 32].show(&shot, content);
	address_space_put(shot.space);
	return 0;
}

/* Takes over the text. The destination may be NULL. */
static struct inode *new_link(struct inode *folder, struct text target, struct inode *destination)
{
	struct inode *link = target.failed ? NULL : made_up_inode(folder, S_IFLNK | 0777, NULL, 0);

	if (!link) {
		kfree(target.bytes);
		return NULL;
	}
	link->target = target.bytes;
	link->size = target.length;
	link->destination = inode_get(destination);
	return link;
}

static struct inode *new_folder(struct inode *parent, const char *name,
				const struct inode_operations *made_up, int pid)
{
	struct inode *folder = made_up_inode(parent, S_IFDIR | 0555, made_up, pid);

	if (folder)
		folder->target = kstrndup(name, strlen(name));
	return folder;
}

static int number_in(const char *name)
{
	u64 number;

	return name[strlen(name) - 1] <= '9' && (name[0] != '0' || !name[1]) &&
			       parse_number(name, &number) && number <= U32_MAX / 2 ?
		       (int)number :
		       -1;
}

static void emit_number(struct text *entries, int number, u32 mode)
{
	char name[16];

	format(name, sizeof(name), "%d", number);
	folder_emit(entries, name, number + 1, mode);
}

/* An open file's last reference is not dropped under a lock, so the table's own is relied on. */
static long link_to_descriptor(struct inode *folder, struct descriptors *descriptors, int fd,
			       struct inode **link)
{
	struct text target = { 0 };
	const struct file *file;

	spin_lock(&descriptors->lock);
	file = fd >= 0 && fd < descriptors->room ? descriptors->table[fd].file : NULL;
	if (file) {
		text_append(&target, file->path, strlen(file->path));
		*link = new_link(folder, target, file->inode);
	}
	spin_unlock(&descriptors->lock);
	return 0;
}

static struct inode *look_up_descriptor(struct inode *folder, const char *name)
{
	struct inode *link = NULL;

	WITH_PROCESS(process, folder->argument,
		     link_to_descriptor(folder, &process->descriptors, number_in(name), &link));
	return link;
}

static long emit_descriptors(struct descriptors *descriptors, struct text *entries)
{
	spin_lock(&descriptors->lock);
	for (int fd = 0; fd < descriptors->room; fd++)
		if (descriptors->table[fd].file)
			emit_number(entries, fd, S_IFLNK);
	spin_unlock(&descriptors->lock);
	return 0;
}

static void list_descriptors(struct inode *folder, struct text *entries)
{
	WITH_PROCESS(process, folder->argument, emit_descriptors(&process->descriptors, entries));
}

static long emit_threads(const struct process *process, struct text *entries)
{
	const struct user_thread *user;

	for_each_thread(user, process)
		if (!user->leaving)
			emit_number(entries, user->id, S_IFDIR);
	return 0;
}

static void list_threads(struct inode *folder, struct text *entries)
{
	WITH_PROCESS(process, folder->argument, emit_threads(process, entries));
}

static const struct inode_operations file_operations = { .show = show_process_file },
				     descriptor_operations = { .lookup = look_up_descriptor,
							       .list = list_descriptors },
				     thread_operations = { .list = list_threads };

static long link_to(struct inode *folder, struct inode *destination, struct inode **link)
{
	struct text target = { 0 };

	if (destination && inode_type(destination) == S_IFDIR)
		folder_path(destination, NULL, &target);
	else if (destination)
		text_format(&target, "%s", destination->path ?: "(deleted)");
	*link = destination ? new_link(folder, target, destination) : NULL;
	return 0;
}

static struct inode *look_up_in_process(struct inode *folder, const char *name)
{
	struct inode *link = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(process_files); i++)
		if (!strcmp(name, process_files[i].name))
			return made_up_inode(folder, S_IFREG | 0444, &file_operations,
					     i << 32 | folder->argument);
	if (!strcmp(name, "fd") || !strcmp(name, "task"))
		return new_folder(folder, name,
				  name[0] == 'f' ? &descriptor_operations : &thread_operations,
				  folder->argument);
	if (!strcmp(name, "exe") || !strcmp(name, "cwd"))
		WITH_PROCESS(
			process, folder->argument,
			link_to(folder, name[0] == 'e' ? process->program : process->cwd, &link));
	return link;
}

static void list_process(struct inode *folder, struct text *entries)
{
	for (size_t i = 0; i < ARRAY_SIZE(process_files); i++)
		folder_emit(entries, process_files[i].name, 1, S_IFREG);
	folder_emit(entries, "fd", 1, S_IFDIR);
	folder_emit(entries, "task", 1, S_IFDIR);
	folder_emit(entries, "exe", 1, S_IFLNK);
	folder_emit(entries, "cwd", 1, S_IFLNK);
}

struct inode *process_folder_lookup(struct inode *proc, const char *name)
{
	static const struct inode_operations operations = { .lookup = look_up_in_process,
							    .list = list_process };
	struct text target = { 0 };
	int pid = number_in(name);

	if (strcmp(name, "self"))
		return pid > 0 && !WITH_PROCESS(process, pid, 0) ?
			       new_folder(proc, name, &operations, pid) :
			       NULL;
	text_format(&target, "%d", this_process()->pid);
	return new_link(proc, target, NULL);
}

void process_folders_list(struct inode *proc, struct text *entries)
{
	const struct process *process;

	folder_emit(entries, "self", 1, S_IFLNK);
	mutex_lock(&tasks_lock);
	for_each_process(process)
		emit_number(entries, process->pid, S_IFDIR);
	mutex_unlock(&tasks_lock);
}
