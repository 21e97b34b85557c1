obj-y += sys_misc.o sys_time.o syscall.o syscall_names.o
obj-$(CONFIG_STRACE) += strace.o
obj-$(CONFIG_PROFILING_SYSCALLS) += syscall_profile.o
