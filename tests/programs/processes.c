/* Processes and signals, which must behave as on Linux. The tests run this on the host too. */
#include "checks.h"

#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/wait.h>

#define PAGES 200UL

static volatile sig_atomic_t seen[65];
static char *volatile seen_at;

#define IN_CHILD(statements)            \
	({                              \
		pid_t child__ = fork(); \
		if (!child__) {         \
			statements;     \
			_exit(0);       \
		}                       \
		CHECK(child__ > 0);     \
		child__;                \
	})

static int status_of(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, WUNTRACED) == child);
	return status;
}

static void *map_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	CHECK(!sigaction(
		signal,
		&(struct sigaction){ .sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO },
		NULL));
	seen[signal] = 0;
}

static void count(int signal, siginfo_t *info, void *context)
{
	seen[signal]++;
	seen_at = (char *)&signal;
}

static void check_and_fill(char *memory, int old, int new)
{
	for (size_t at = 0; at < PAGES * PAGE; at += 1024) {
		CHECK(memory[at] == old);
		memory[at] = new;
	}
}

static void forks(void)
{
	char *memory = map_pages(PAGES);
	pid_t children[4];

	check_and_fill(memory, 0, 1);
	for (int i = 0; i < 4; i++) {
		children[i] = IN_CHILD(check_and_fill(memory, 1 + i, 50 + i);
				       check_and_fill(memory, 50 + i, 0); _exit(i));
		check_and_fill(memory, 1 + i, 2 + i);
	}
	for (int i = 0; i < 4; i++)
		CHECK(status_of(children[i]) == i << 8);
	check_and_fill(memory, 5, 0);
	CHECK_FAILS(wait(NULL), ECHILD);
}

static void sharing(void)
{
	struct {
		pthread_mutex_t lock;
		long sum;
	} *shared = map_shared(PAGE);
	pthread_mutexattr_t kind;
	pid_t child;

	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&shared->lock, &kind);
	CHECK((child = fork()) >= 0);
	for (int i = 0; i < 2000; i++) {
		CHECK(!pthread_mutex_lock(&shared->lock));
		shared->sum++;
		pthread_mutex_unlock(&shared->lock);
	}
	if (!child)
		_exit(0);
	CHECK(!status_of(child) && !madvise(shared, PAGE, MADV_DONTNEED) && shared->sum == 4000);
	CHECK(status_of(IN_CHILD(pthread_mutex_lock(&shared->lock); raise(SIGKILL))) == SIGKILL);
	CHECK(pthread_mutex_lock(&shared->lock) == EOWNERDEAD);
}

static void *run_again(void *unused)
{
	execle("/proc/self/exe", "again", "was_run", NULL, (char *[]){ "WORD=given", NULL });
	return NULL;
}

static void was_run(void)
{
	struct sigaction action;

	CHECK(!strcmp(getenv("WORD"), "given") && syscall(SYS_gettid) == getpid());
	CHECK(fcntl(20, F_GETFD) == 0 && fcntl(21, F_GETFD) == -1);
	CHECK(!sigaction(SIGUSR1, NULL, &action) && action.sa_handler == SIG_DFL);
	CHECK(!sigaction(SIGUSR2, NULL, &action) && action.sa_handler == SIG_IGN);
	_exit(42);
}

static void execs(void)
{
	volatile int touched = 0;
	pthread_t thread;
	pid_t child;

	CHECK(dup2(1, 20) == 20 && dup3(1, 21, O_CLOEXEC) == 21);
	handle(SIGUSR1, count, 0);
	signal(SIGUSR2, SIG_IGN);
	CHECK(status_of(IN_CHILD(pthread_create(&thread, NULL, run_again, NULL); pause())) ==
	      42 << 8);
	if (!(child = vfork())) {
		touched = 1;
		run_again(NULL);
		_exit(1);
	}
	CHECK(touched && status_of(child) == 42 << 8);
	CHECK_FAILS(execl("/no/such", "x", NULL), ENOENT);
	CHECK_FAILS(execl("/", "x", NULL), EACCES);
	signal(SIGUSR2, SIG_DFL);
}

static void masks(void)
{
	struct sigaction old;
	sigset_t set, was;

	handle(SIGUSR1, count, SA_RESTART);
	handle(SIGRTMIN, count, 0);
	CHECK(!sigaction(SIGUSR1, NULL, &old) && old.sa_sigaction == count &&
	      old.sa_flags & SA_RESTART);
	sigfillset(&set);
	CHECK(!sigprocmask(SIG_BLOCK, &set, &was) && !sigismember(&was, SIGUSR1));
	for (int i = 0; i < 3; i++)
		CHECK(!kill(getpid(), SIGUSR1) &&
		      !sigqueue(getpid(), SIGRTMIN, (union sigval){ i }));
	CHECK(!sigpending(&set) && sigismember(&set, SIGUSR1) && !seen[SIGUSR1]);
	CHECK(!sigprocmask(SIG_SETMASK, &was, &set) && sigismember(&set, SIGUSR1) &&
	      !sigismember(&set, SIGKILL));
	CHECK(seen[SIGUSR1] == 1 && seen[SIGRTMIN] == 3);
}

static void set_timer(long microseconds)
{
	CHECK(!setitimer(ITIMER_REAL,
			 &(struct itimerval){ { 0, microseconds }, { 0, microseconds } }, NULL));
}

static int ends[2];

static void write_at_third(int signal, siginfo_t *info, void *context)
{
	if (++seen[signal] == 3)
		CHECK(write(ends[1], "x", 1) == 1);
}

static void clobber(int signal, siginfo_t *info, void *context)
{
	seen[signal]++;
	__asm__ volatile("xorps %%xmm0, %%xmm0; xorps %%xmm1, %%xmm1; xorps %%xmm2, %%xmm2" ::
				 : "xmm0", "xmm1", "xmm2");
}

static void interruptions(void)
{
	struct timespec left;
	double sum = 0;
	long turns = 0;
	char byte;

	CHECK(!pipe(ends));
	handle(SIGALRM, count, 0);
	set_timer(2000);
	CHECK_FAILS(read(ends[0], &byte, 1), EINTR);
	CHECK_FAILS(nanosleep(&(struct timespec){ 1000, 0 }, &left), EINTR);
	CHECK(left.tv_sec > 900 && left.tv_sec <= 1000);
	handle(SIGALRM, write_at_third, SA_RESTART);
	CHECK(read(ends[0], &byte, 1) == 1 && seen[SIGALRM] >= 3);
	handle(SIGALRM, clobber, 0);
	for (; seen[SIGALRM] < 5; turns++)
		sum += 0.5;
	set_timer(0);
	CHECK(sum == turns / 2.0);
}

static sigjmp_buf way_out;

static void leave(int signal, siginfo_t *info, void *context)
{
	count(signal, info, context);
	siglongjmp(way_out, info->si_addr == (void *)16 ? info->si_code : 99);
}

static void allow(int signal, siginfo_t *info, void *context)
{
	CHECK(info->si_code == SEGV_ACCERR && !mprotect(info->si_addr, PAGE, PROT_WRITE));
}

static void wreck_frame(int signal, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

	memset(machine->fpregs, 0xff, 600);
	machine->gregs[REG_EFL] = -1;
	machine->gregs[REG_RIP] = 1UL << 62;
}

static void faults(void)
{
	char *stack = map_pages(16), *page = map_pages(1), *volatile nowhere = (char *)16;

	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = 16 * PAGE }, NULL));
	handle(SIGSEGV, leave, SA_ONSTACK);
	switch (sigsetjmp(way_out, 1)) {
	case 0:
		*nowhere = 1;
		CHECK(0);
	case SEGV_MAPERR:
		break;
	default:
		CHECK(0);
	}
	CHECK(seen_at > stack && seen_at < stack + 16 * PAGE);
	handle(SIGSEGV, allow, SA_RESETHAND);
	CHECK(!mprotect(page, PAGE, PROT_NONE));
	*(volatile char *)page = 1;
	CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	CHECK(WTERMSIG(status_of(IN_CHILD(handle(SIGUSR1, wreck_frame, 0); raise(SIGUSR1)))) ==
	      SIGSEGV);
}

static void groups(void)
{
	pid_t leader = IN_CHILD(for (;;) continue), member = IN_CHILD(pause());

	CHECK(!setpgid(leader, 0) && !setpgid(member, leader) && getpgid(member) == leader);
	CHECK(!kill(leader, SIGSTOP) && WSTOPSIG(status_of(leader)) == SIGSTOP &&
	      !kill(leader, SIGCONT));
	CHECK(!kill(-leader, SIGTERM) && status_of(leader) == SIGTERM &&
	      status_of(member) == SIGTERM);
	CHECK_FAILS(kill(leader, 0), ESRCH);
	CHECK(!status_of(IN_CHILD(CHECK(setsid() == getpid() && setsid() == -1))));
}

static void limits(void)
{
	CHECK(!status_of(IN_CHILD(
		CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }));
		CHECK_FAILS(dup(1), EMFILE);
		CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){ 1 << 30, 1 << 30 }));
		CHECK_FAILS(mmap(NULL, 1 << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			    ENOMEM))));
}

static void *spin_until_moved(void *cpu)
{
	while (*(volatile int *)cpu != sched_getcpu())
		continue;
	return NULL;
}

static void affinity(void)
{
	volatile int cpu = -1;
	cpu_set_t all, one;
	pthread_t thread;
	int last = CPU_SETSIZE - 1;

	CHECK(!sched_getaffinity(0, sizeof(all), &all));
	while (!CPU_ISSET(last, &all))
		last--;
	CPU_ZERO(&one);
	CPU_SET(last, &one);
	CHECK(!pthread_create(&thread, NULL, spin_until_moved, (void *)&cpu));
	CHECK(!pthread_setaffinity_np(thread, sizeof(one), &one) &&
	      !pthread_getaffinity_np(thread, sizeof(all), &all) && CPU_EQUAL(&all, &one));
	cpu = last;
	pthread_join(thread, NULL);
}

/* The library reads the clock in the vDSO. */
static void clocks(void)
{
	struct timespec times[3];

	for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
		CHECK(!clock_gettime(clock, times) &&
		      !syscall(SYS_clock_gettime, clock, times + 1) &&
		      !clock_gettime(clock, times + 2));
		for (int i = 0; i < 2; i++)
			CHECK((times[i + 1].tv_sec - times[i].tv_sec) * 1000000000 +
				      times[i + 1].tv_nsec - times[i].tv_nsec >=
			      0);
	}
}

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

static void compute(clock_t ticks)
{
	for (clock_t end = clock() + ticks; clock() < end;)
		for (volatile int i = 0; i < 200000; i++)
			continue;
}

static void usage(void)
{
	static char block[1 << 20]; /* Linux tells user time by a few ticks, so leave it none */
	struct rusage used;
	char path[40], words[2][200] = { "", "" };
	int zero = open("/dev/zero", O_RDONLY), status;
	pid_t child = IN_CHILD(compute(CLOCKS_PER_SEC / 20));

	CHECK(wait4(child, &status, 0, &used) == child && !status);
	CHECK(seconds(used.ru_utime) > 2 * seconds(used.ru_stime));
	child = IN_CHILD(while (clock() < CLOCKS_PER_SEC / 20)
				 CHECK(read(zero, block, sizeof(block)) > 0));
	CHECK(wait4(child, &status, 0, &used) == child && !status);
	CHECK(seconds(used.ru_stime) > 2 * seconds(used.ru_utime));
	child = IN_CHILD(munmap(memset(map_pages(3000), 1, 3000 * PAGE), 3000 * PAGE));
	CHECK(wait4(child, &status, 0, &used) == child && !status);
	CHECK(used.ru_maxrss > 2900 * 4 && used.ru_maxrss < 8000 * 4);
	child = IN_CHILD(pause());
	for (int i = 0; i < 2; i++) {
		sprintf(path, "/proc/%d/cmdline", i ? child : getpid());
		CHECK(read(open(path, O_RDONLY), words[i], sizeof(words[i])) > 20);
	}
	CHECK(!memcmp(words[0], words[1], sizeof(words[0])));
	CHECK(!kill(child, SIGKILL) && status_of(child) == SIGKILL);
}

static void load(void)
{
	struct sysinfo info;

	IN_CHILD(for (;;) continue);
	IN_CHILD(for (;;) continue);
	sleep(6);
	CHECK(!sysinfo(&info));
	printf("%.2f\n", info.loads[0] / 65536.0);
}

/* Each child makes its parent's pages its own. */
static void fill_by_forks(void)
{
	char *memory = memset(map_pages(2000), 1, 2000 * PAGE);

	for (int n = 0; n < 20; n++)
		IN_CHILD(memset(memory, n, 2000 * PAGE); pause());
	pause();
}

/* Child N misses on N * 500 pages. */
static void known_misses(void)
{
	char *memory = map_pages(1500);

	for (int n = 1; n <= 3; n++)
		IN_CHILD(for (int page = 0; page < n * 500;
			      page++)((volatile char *)memory)[page * PAGE] = getppid());
	while (wait(NULL) > 0)
		continue;
}

static long nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void time_forks(void)
{
	long began;

	status_of(IN_CHILD());
	began = nanoseconds();
	for (int i = 0; i < 20; i++)
		status_of(IN_CHILD());
	printf("%ld\n", (nanoseconds() - began) / 20);
}

/* For `make bench`: as it is, with 64 GiB more mapped, and with 4096 pages of that touched. */
static void fork_costs(void)
{
	char *memory;

	time_forks();
	memory = mmap(NULL, 64UL << 30, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
		      0);
	time_forks();
	memset(memory, 1, 4096 * PAGE);
	time_forks();
}

static void bomb(void)
{
	for (;;)
		fork();
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		SCENE(forks),	   SCENE(sharing),	 SCENE(execs),
		SCENE(was_run),	   SCENE(masks),	 SCENE(interruptions),
		SCENE(faults),	   SCENE(groups),	 SCENE(limits),
		SCENE(affinity),   SCENE(clocks),	 SCENE(known_misses),
		SCENE(fork_costs), SCENE(bomb),		 SCENE(usage),
		SCENE(load),	   SCENE(fill_by_forks), { 0 },
	};

	return play_scenes(scenes, argc, argv);
}
