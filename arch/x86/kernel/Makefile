obj-y += head.o entry.o acpi.o apic.o backtrace.o boot_info.o cpu.o ioapic.o power.o serial.o
obj-y += smpboot.o traps.o tsc.o
obj-$(CONFIG_COMP_PROCESSOR) += rtc.o syscall_entry.o user_mode.o
obj-$(CONFIG_PROFILING_SAMPLER) += nmi_timer.o
