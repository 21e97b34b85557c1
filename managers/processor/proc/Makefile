obj-y += backtrace.o credentials.o exec.o exit.o fork.o futex.o image.o job.o loadavg.o process.o programs.o
obj-y += sigframe.o script.o signal.o sys_signal.o sys_thread.o threads.o timers.o vdso.o vdso_image.o
obj-$(CONFIG_PROFILING) += process_profile.o summary_profile.o
