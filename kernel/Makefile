obj-y += clock.o cut_short.o header.o mutex.o node.o output.o panic.o printk.o smp.o spin_wait.o
obj-y += output_sinks.o rwsem.o spinlock.o symbols.o timer.o wait.o watchdog.o
obj-y += console/ sched/
obj-$(CONFIG_FAULT_INJECTION) += inject.o
obj-$(CONFIG_WORKLOADS) += load/
obj-$(CONFIG_PROFILING) += bench/ profile/
