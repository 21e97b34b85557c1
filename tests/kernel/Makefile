obj-$(CONFIG_KERNEL_TESTS) += chatter.o fault.o ktest.o
obj-$(CONFIG_KERNEL_TESTS) += locks.o memory.o sched.o tlb.o
obj-$(CONFIG_KERNEL_TESTS) += points.o
obj-$(CONFIG_KERNEL_TESTS) += rpc.o
obj-$(CONFIG_KERNEL_TESTS) += backtrace.o
obj-$(CONFIG_KERNEL_TESTS) += opstorm.o stir.o
obj-$(CONFIG_KERNEL_TESTS) += ambush.o crowd.o rot.o stall.o
obj-$(CONFIG_PROFILING_TRACE) += trace.o
