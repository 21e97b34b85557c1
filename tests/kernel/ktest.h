/* In-kernel tests. The console command `test [PATTERN]` runs them, and prints KTAP. */
#ifndef TESTS_KERNEL_KTEST_H
#define TESTS_KERNEL_KTEST_H

#include <lego/output.h>
#include <lego/registry.h>

struct ktest {
	const char *name;
	struct output *out;
	bool failed;
	const char *skipped; /* the reason */
};

struct ktest_case {
	const char *name;
	void (*run)(struct ktest *test);
};

/* A test starts pinned to CPU 0. It fails if it leaves threads or memory behind. */
#define KTEST(name)                                                                 \
	static void ktest_##name(struct ktest *test);                               \
	static const struct ktest_case ktest_case_##name = { #name, ktest_##name }; \
	REGISTER(ktest, name, ktest_case_##name);                                   \
	static void ktest_##name(struct ktest *test)

/* Returns whether the value was in range. Any thread may call it. */
bool ktest_check(struct ktest *test, const char *file, int line, const char *expression, s64 value,
		 s64 low, s64 high);

#define EXPECT_BETWEEN(value, low, high) \
	ktest_check(test, __FILE__, __LINE__, #value, value, low, high)
#define EXPECT_EQ(value, wanted) EXPECT_BETWEEN(value, wanted, wanted)
#define EXPECT(condition) ktest_check(test, __FILE__, __LINE__, #condition, !!(condition), 1, 1)

#define SKIP_UNLESS(condition, reason)          \
	do {                                    \
		if (!(condition)) {             \
			test->skipped = reason; \
			return;                 \
		}                               \
	} while (0)

/* Runs a console command, with its output dropped. Returns its status. */
int ktest_command(const char *command);

/* Runs the function in `count` threads, pinned to the CPUs in turn, and waits for them. */
void ktest_in_threads(struct ktest *test, int count, void (*function)(struct ktest *test));

#endif
