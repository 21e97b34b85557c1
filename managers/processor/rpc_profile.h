/* One case of the RPC benchmark, between the code that runs it and the code that prints it. */
#ifndef MANAGERS_PROCESSOR_RPC_PROFILE_H
#define MANAGERS_PROCESSOR_RPC_PROFILE_H

#include <lego/bench.h>
#include <lego/report.h>
#include <lego/wait.h>

#define MAX_CALLERS 64

struct rpc_case {
	char name[32];
	u16 opcode;
	u32 send, reply;
	int nr_callers;
	u64 space;

	/* Atomic: */
	int arrived;  /* callers that are warm */
	u64 deadline; /* set by the last of them */
	u64 target;   /* calls for each caller; lowered once, when the budget ends */
	int error;

	struct wait_queue start_line;
	struct caller {
		struct rpc_case *all;
		struct thread *thread;
		int cpu;
		void *request, *reply;
		u64 started, ended, calls_made, stalls;
		struct bench_samples samples;
	} __aligned(CACHE_LINE) callers[MAX_CALLERS];
};

void bench_rpc_print_case(struct report *report, struct rpc_case *all, u64 peer);

#endif
