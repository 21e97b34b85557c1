obj-y += gates.o boot.o interrupts.o machine.o services.o trap.o turns.o
obj-$(CONFIG_COMP_PROCESSOR) += user.o
obj-$(CONFIG_EXACT_PROFILE) += exact.o
