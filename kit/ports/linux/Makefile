# The kit as legoprof.ko, a module for x86-64 Linux. KDIR is the kernel's build folder.

ifneq ($(KERNELRELEASE),)

kit := $(src)/../..
obj-m := legoprof.o
legoprof-y := port.o ../../example.o obj/profile.o
ccflags-y := -I$(src)/include -I$(kit)/include -include $(kit)/config.h \
	-isystem $(shell $(CC) -print-file-name=include) -Wno-declaration-after-statement
ldflags-y := -L$(kit) -T $(src)/module.lds

else

KDIR = /lib/modules/$(shell uname -r)/build
CFLAGS = -O2 -fno-pie -mcmodel=kernel -mno-red-zone -mgeneral-regs-only -fcf-protection=none \
	-fno-asynchronous-unwind-tables

legoprof.ko: FORCE
	$(MAKE) -C ../.. O=ports/linux/obj CFLAGS='$(CFLAGS)'
	touch obj/.profile.o.cmd
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

.PHONY: FORCE

endif
