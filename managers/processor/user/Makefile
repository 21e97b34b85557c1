obj-y += exec.o fault.o files.o futex.o process.o programs.o stdio.o syscall.o syscall_names.o
obj-y += sys_file.o sys_memory.o sys_misc.o sys_thread.o sys_time.o threads.o vma.o
obj-y += backtrace.o
obj-$(CONFIG_PROFILING) += summary_profile.o
obj-$(CONFIG_PROFILING_SYSCALLS) += syscall_profile.o
