/* Finds what a path runs, and puts it in the place of the calling process's program. */
#include <lego/mm.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../mm/vma.h"
#include "../user/syscall.h"
#include "image.h"

#define MAX_STRINGS (2UL << 20)
#define MAX_STRING (32 * PAGE_SIZE)
#define MAX_SCRIPTS 5

static void binary_close(struct binary *binary)
{
	inode_put(binary->inode);
	kfree(binary->head);
	binary->inode = NULL;
	binary->head = NULL;
}

static long binary_read(const struct binary *binary, void *bytes, size_t size, u64 position)
{
	const char *original = READ_ONCE(binary->inode->original);

	if (!original)
		return inode_read(binary->inode, bytes, size, position);
	size = min(size, binary->size - min(binary->size, position));
	memcpy(bytes, original + position, size);
	return size;
}

static int binary_open(struct binary *binary, int dirfd, const char *path)
{
	struct lookup lookup;
	int error;

	if (*path || dirfd == AT_FDCWD) {
		error = lookup_begin(&lookup, dirfd, path, true);
		if (error)
			return error;
		binary->inode = inode_get(lookup.inode);
		lookup_end(&lookup);
	} else if ((error = lookup_start(dirfd, path, &binary->inode))) {
		return error;
	}
	if (!binary->inode)
		return -ENOENT;
	if (binary->inode->ops != &regular_operations || inode_permits(binary->inode, MAY_EXEC))
		return -EACCES;
	binary->size = binary->inode->size;
	binary->head = kzalloc(PAGE_SIZE);
	binary->head_size =
		binary->head ? binary_read(binary, binary->head, PAGE_SIZE, 0) : -ENOMEM;
	return min(binary->head_size, 0L);
}

static int parse(struct binary *binary, struct exec_request *request)
{
	request->problem = elf_parse(&binary->elf, binary->head, binary->head_size, binary->size);
	if (!request->problem && !binary->elf.has_entry)
		request->problem = "has no entry point: it is a library, not a program";
	return request->problem ? -ENOEXEC : 0;
}

static int open_program(struct image *image, int dirfd, const char *first_path,
			struct exec_request *request)
{
	static const char no_interpreter[] =
		"needs an interpreter that is not on the processor; bring it along with --dir";
	struct binary *program = &image->program;
	char path[PATH_MAX];
	int error;

	format(path, sizeof(path), "%s", first_path);
	for (int scripts = 0;
	     !(error = binary_open(program, dirfd, path)) && !memcmp(program->head, "#!", 2);
	     dirfd = AT_FDCWD) {
		error = ++scripts > MAX_SCRIPTS ? -ELOOP :
						  follow_script(request, program->head, path);
		if (error)
			return error;
		binary_close(program);
		request->problem = no_interpreter;
	}
	error = error ?: parse(program, request);
	if (error || !program->elf.interpreter_size)
		return error;
	memset(path, 0, sizeof(path));
	binary_read(program, path, min(program->elf.interpreter_size, sizeof(path) - 1ULL),
		    program->elf.interpreter_offset);
	request->problem = no_interpreter;
	return binary_open(&image->interpreter, AT_FDCWD, path) ?:
		       parse(&image->interpreter, request)	? -ELIBBAD :
								  0;
}

/* False if this thread is the one that has to go. */
static bool end_other_threads(struct process *process)
{
	struct user_thread *caller = this_user_thread(), *user;
	bool survives;

	mutex_lock(&tasks_lock);
	survives = !caller->killed && !process->exiting;
	for_each_thread(user, process) {
		if (survives && user != caller) {
			WRITE_ONCE(user->killed, true);
			user_thread_interrupt(user);
		}
	}
	mutex_unlock(&tasks_lock);
	wait_event(&process->changed, !survives || READ_ONCE(process->nr_threads) == 1);
	return survives;
}

static void reset_state(struct process *process, struct address_space *space,
			const struct inode *program)
{
	struct user_thread *user = this_user_thread();

	mutex_lock(&tasks_lock);
	process->ended_threads.peak_pages = process_usage(process).peak_pages;
	process->space = space;
	process->has_run_exec = true;
	process->exit_signal = SIGCHLD;
	process->status = process->exiting ? process->status : 0;
	user->id = process->pid;
	user->signal_stack = (struct signal_stack){ 0 };
	for (int signal = 1; signal <= SIGRTMAX; signal++)
		process->actions[signal] = (struct sigaction){
			.handler = process->actions[signal].handler == SIG_IGN ? SIG_IGN : SIG_DFL
		};
	format(process->path, sizeof(process->path), "%s", program->path ?: "(deleted)");
	make_printable(process->path);
	if (!job.path[0])
		memcpy(job.path, process->path, sizeof(job.path));
	timers_delete(process, false);
	process_release_vfork(process);
	signal_recalculate();
	mutex_unlock(&tasks_lock);
}

/* From here on there is no old program to return an error to. */
static void replace_program(const struct image *image, struct address_space *space,
			    const char *path)
{
	struct process *process = this_process();
	struct address_space *old = process->space;
	struct user_context *context = &this_user_thread()->context;

	user_thread_release_futexes();
	user_thread_use_space(space);
	reset_state(process, space, image->program.inode);
	address_space_put(old);
	descriptors_close_on_exec();
	mutex_lock(&tree_lock);
	inode_put(process->program);
	process->program = inode_get(image->program.inode);
	mutex_unlock(&tree_lock);
	user_thread_set_name(base_name(path));
	user_context_replace_fpu(context, NULL);
	local_irq_disable();
	user_context_set_fs_base(context, 0);
	local_irq_enable();
	exact_exec();
}

int do_execve(int dirfd, const char *path, struct exec_request *request)
{
	struct image *image = processor_has_memory() ? kzalloc(sizeof(*image)) : NULL;
	struct address_space *space = NULL;
	int error = image ? open_program(image, dirfd, path, request) : -ENOMEM;

	if (!error && !(space = address_space_new(image_stack_size())))
		error = -ENOMEM;
	if (!error && !end_other_threads(this_process())) {
		address_space_put(space);
		error = -EAGAIN;
	}
	if (!error) {
		replace_program(image, space, path);
		error = image_load(image, path, request);
		if (error && job.started_at) {
			mutex_lock(&tasks_lock);
			process_begin_exit(this_process(), SIGSEGV,
					   pcache_failure() ?:
						   "its next program does not fit in memory");
			mutex_unlock(&tasks_lock);
		}
	}
	if (image) {
		binary_close(&image->program);
		binary_close(&image->interpreter);
	}
	kfree(image);
	job_check_pcache();
	return error;
}

/* Returns how many. */
static int append_strings(struct text *strings, unsigned long pointers_at)
{
	for (int count = 0;; count++) {
		size_t start = strings->length;
		unsigned long at = 0;
		char part[256];
		int error;

		if (pointers_at && get_user(at, pointers_at + count * sizeof(at)))
			return -EFAULT;
		if (!at)
			return count;
		do {
			error = copy_string_from_user(part, at + (strings->length - start),
						      sizeof(part));
			if (error == -EFAULT)
				return error;
			text_append(strings, part, error ? sizeof(part) : strlen(part) + 1);
			if (strings->failed || strings->length - start > MAX_STRING ||
			    strings->length + count * sizeof(at) >
				    min(MAX_STRINGS, image_stack_size() / 4))
				return strings->failed ? -ENOMEM : -E2BIG;
		} while (error);
	}
}

SYSCALL(322, execveat, int dirfd, unsigned long user_path, unsigned long arguments_at,
	unsigned long environment_at, int flags)
{
	struct exec_request request = { .argc = 0 };
	char path[PATH_MAX];
	int error = copy_string_from_user(path, user_path, sizeof(path));

	if (error || flags & ~AT_EMPTY_PATH || (!*path && !flags))
		return error ?: flags ? -EINVAL : -ENOENT;
	request.argc = append_strings(&request.strings, arguments_at);
	if (!request.argc)
		text_append(&request.strings, "", ++request.argc);
	request.envc = append_strings(&request.strings, environment_at);
	error = min(min(request.argc, request.envc), 0) ?:
			request.strings.failed		? -ENOMEM :
							  do_execve(dirfd, path, &request);
	kfree(request.strings.bytes);
	return error;
}

SYSCALL(59, execve, unsigned long user_path, unsigned long arguments_at,
	unsigned long environment_at)
{
	return sys_execveat(AT_FDCWD, user_path, arguments_at, environment_at, 0);
}
