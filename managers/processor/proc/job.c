/* The command `run`. Its thread sees a job through: it sends the timers' signals, and reaps. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/smp.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../pcache/pcache.h"
#include "../user/syscall.h"

#define RESERVED_PAGES 1024
#define PATH_VARIABLE "PATH="

struct job job;
DEFINE_MUTEX(tasks_lock);

static DEFINE_MUTEX(run_mutex);
static struct exec_request first_request;
static char start_error[CAUSE_SIZE];

void process_init(void)
{
	list_init(&job.processes);
	on_each_cpu(user_mode_init_cpu, NULL);
	syscall_init();
	clocks_init();
}

bool processor_has_memory(void)
{
	return nr_free_pages() > RESERVED_PAGES;
}

void job_wake(void)
{
	WRITE_ONCE(job.has_work, true);
	wake_up_all(&job.work);
}

void job_end(int status, const char *cause)
{
	struct process *process;

	if (job.ending)
		return;
	job.ending = true;
	job.ended_at = clock_ticks();
	job.status = status;
	format(job.cause, sizeof(job.cause), "%s", cause);
	for_each_process(process)
		process_begin_exit(process, SIGKILL, cause);
}

static void job_kill(const char *cause)
{
	mutex_lock(&tasks_lock);
	job_end(SIGKILL, cause);
	mutex_unlock(&tasks_lock);
}

void job_check_pcache(void)
{
	if (pcache_failure())
		job_kill(pcache_failure());
}

void job_cut_short(void)
{
	char cause[CUT_SHORT_REASON_SIZE + 32];

	format(cause, sizeof(cause), "the run was cut short (%s)", cut_short_reason());
	job_kill(cause);
}

/* A name with no folder is looked for at the root, where --file puts it, and then on PATH. */
static int exec_by_name(const char *name)
{
	const char *folders = "", *at = first_request.strings.bytes;
	char path[PATH_MAX];
	bool was_denied = false;
	int error;

	for (int i = 0; i < first_request.argc + first_request.envc; i++, at += strlen(at) + 1)
		if (i >= first_request.argc && !strchr(name, '/') &&
		    !strncmp(at, PATH_VARIABLE, strlen(PATH_VARIABLE)))
			folders = at + strlen(PATH_VARIABLE);
	error = strchr(name, '/') ? do_execve(AT_FDCWD, name, &first_request) : -ENOENT;
	format(path, sizeof(path), "/%s", name);
	while ((error == -ENOENT || error == -EACCES) && !first_request.problem && path[0]) {
		int length = find_or_end(folders, ':') - folders;

		was_denied |= error == -EACCES;
		error = do_execve(AT_FDCWD, path, &first_request);
		format(path, *folders ? sizeof(path) : 1, "%.*s/%s", length, folders, name);
		folders += length + !!folders[length];
	}
	return error == -ENOENT && was_denied ? -EACCES : error;
}

static void enter_working_folder(void)
{
	char path[PATH_MAX] = "/";
	struct cpio_file member;
	struct lookup lookup;

	if (initrd_find(".cwd", &member))
		format(path, sizeof(path), "%.*s", (int)member.size, (const char *)member.data);
	this_process()->cwd = inode_get(root_folder);
	if (lookup_begin(&lookup, AT_FDCWD, path, true))
		return;
	if (lookup.inode) {
		inode_put(this_process()->cwd);
		this_process()->cwd = inode_get(lookup.inode);
	}
	lookup_end(&lookup);
}

static void start_first_process(void)
{
	char name[PATH_SIZE];
	int error;

	format(name, sizeof(name), "%s", first_request.strings.bytes);
	exact_phase(name);
	enter_working_folder();
	error = descriptors_open_standard() ?: exec_by_name(name);
	missing_paths_forget();
	if (first_request.problem)
		format(start_error, sizeof(start_error), "%.200s %s", name, first_request.problem);
	else if (error == -ENOENT)
		format(start_error, sizeof(start_error),
		       "no program '%.200s' on the processor; bring it along with --file", name);
	else if (error)
		format(start_error, sizeof(start_error), "cannot load %.200s: %s", name,
		       pcache_failure() ?: error_name(error));
	if (error) {
		job_kill(start_error);
		user_thread_exit();
	}
	job.started_at = this_process()->started_at;
	summary_profile_running(true);
}

/* In the initrd's file, each ends in a NUL. Returns how many. */
static int append_words_of(const char *name)
{
	struct cpio_file file;
	int count = 0;

	if (!initrd_find(name, &file))
		return 0;
	for (const char *at = file.data, *end = at + file.size;
	     at < end && at + strnlen(at, end - at) < end; at += strlen(at) + 1, count++)
		text_append(&first_request.strings, at, strlen(at) + 1);
	return count;
}

static bool prepare_request(int argc, const char **argv)
{
	first_request = (struct exec_request){ .argc = 0 };
	if (argc == 2 && !strcmp(argv[0], "--args"))
		first_request.argc = append_words_of(argv[1]);
	for (bool is_inline = !first_request.argc; is_inline && argc--;
	     argv++, first_request.argc++)
		text_append(&first_request.strings, *argv, strlen(*argv) + 1);
	first_request.envc = append_words_of(".env");
	return !first_request.strings.failed;
}

/* False if nothing could be started. */
static bool run_to_the_end(void)
{
	struct process *process;
	struct user_thread *first;
	bool started;

	mutex_lock(&tasks_lock);
	job = (struct job){ .last_id = FIRST_PID - 1 };
	list_init(&job.processes);
	list_init(&job.ended_threads);
	process = process_new(NULL);
	first = process ? user_thread_new(process) : NULL;
	started = first && !user_thread_start(first, start_first_process);
	while (job.nr_threads) {
		u64 deadline = min(timers_run(), loadavg_run());

		mutex_unlock(&tasks_lock);
		wait_event_deadline(&job.work, READ_ONCE(job.has_work), deadline);
		mutex_lock(&tasks_lock);
		job.has_work = false;
		user_threads_reap();
	}
	while (!list_empty(&job.processes))
		process_free(list_first_entry(&job.processes, struct process, node));
	mutex_unlock(&tasks_lock);
	return started;
}

static int report_outcome(struct output *out)
{
	u64 us = ticks_to_ns(job.ended_at - job.started_at) / NSEC_PER_USEC;
	char after[LOG_LINE_MAX / 4];

	syscall_report_unsupported(out, after, sizeof(after));
	if (job.status && !is_cut_short())
		missing_paths_report(out, job.path);
	if (job.cause[0])
		return fail(out, "%s was ended: %s%s", job.path, job.cause,
			    is_cut_short() ? "" : after);
	if (job.status)
		return fail(out, "%s exited with status %d%s", job.path, job.status >> 8, after);
	out_line(out, "%s exited with status 0 after %llu.%06llu %s", job.path, us / 1000000,
		 us % 1000000, clock_counts_instructions() ? "billion instructions" : "s");
	return 0;
}

static int run_job(struct output *out, int argc, const char **argv)
{
	int status;

	syscall_reset();
	pcache_restart_colours();
	start_error[0] = 0;
	if (!prepare_request(argc, argv) || !run_to_the_end())
		status = fail(out, "the processor is out of memory");
	else if (start_error[0])
		status = fail(out, "%s", start_error);
	else
		status = 0;
	exact_phase(NULL);
	kfree(first_request.strings.bytes);
	if (status || !job.started_at)
		return status ?: fail(out, "cannot load %.200s: %s", argv[0], job.cause);
	pcache_settle();
	summary_profile_running(false);
	status = report_outcome(out);
	return files_save(out) ?: status;
}

static int run_with_files(struct output *out, int argc, const char **argv)
{
	int status;

	if (pcache_open(out))
		return -1;
	status = tree_open(out);
	if (!status && file_pages_open())
		status = run_job(out, argc, argv);
	else if (!status && !pcache_failure())
		status = fail(out, "the processor is out of memory");
	file_pages_close();
	if (!status && pcache_failure())
		status = fail(out, "%s", pcache_failure());
	pcache_close();
	return status;
}

static int run_command_entry(struct output *out, int argc, const char **argv)
{
	int status;

	if (!node_has_role(ROLE_PROCESSOR) || !this_node.memory_nodes)
		return fail(out, "programs run on the processor, and need a memory node");
	if (is_cut_short())
		return fail(out, "the run is being cut short");
	if (!mutex_trylock(&run_mutex))
		return fail(out, "a program is running already, and only one can at a time");
	status = run_with_files(out, argc, argv);
	mutex_unlock(&run_mutex);
	return status;
}
DEFINE_COMMAND(run, run_command_entry, 1, MAX_WORDS, "PROGRAM [ARG]...", "run a Linux program");

/* A job that has no thread yet ends by itself, at its first step into ring 3. */
static void interrupt_job(void)
{
	if (READ_ONCE(job.nr_threads))
		job_cut_short();
}

static void end_job(void)
{
	cut_short_take_over(&run_mutex, interrupt_job);
}
DEFINE_UNFINISHED_WORK(end_job);
