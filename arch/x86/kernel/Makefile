obj-y += head.o entry.o acpi.o apic.o backtrace.o boot_info.o cpu.o hpet.o ioapic.o machine.o
obj-y += power.o serial.o smpboot.o traps.o tsc.o
obj-$(CONFIG_COMP_PROCESSOR) += rtc.o syscall_entry.o user_mode.o
obj-$(CONFIG_PROFILING_SAMPLER) += nmi_hpet.o nmi_pit.o nmi_timer.o
obj-$(CONFIG_PATCHABLE_ENTRIES) += patch.o probe_call.o
