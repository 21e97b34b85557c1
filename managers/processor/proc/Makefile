obj-y += backtrace.o exec.o futex.o process.o programs.o sys_thread.o threads.o
obj-$(CONFIG_PROFILING) += summary_profile.o
