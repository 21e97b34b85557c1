# The kit as legoprof.ko, a module for x86-64 Linux. KDIR is the kernel's build folder.

ifneq ($(KERNELRELEASE),)

kit := $(src)/../..
obj-m := legoprof.o
legoprof-y := port.o ../../example.o kit.o
ccflags-y := -I$(src)/include -I$(kit)/include -include $(kit)/config.h \
	-isystem $(shell $(CC) -print-file-name=include) -Wno-declaration-after-statement
ldflags-y := -L$(kit) -T $(src)/module.lds

# Linux walks stacks by objtool's tables. Some configurations make them for the whole module later.
needs-orc = $(if $(delay-objtool),,$(CONFIG_UNWINDER_ORC))
$(obj)/kit.o: $(src)/obj/profile.o
	cp $< $@
	$(if $(needs-orc),$(objtool) --orc --link $@)
	touch $(obj)/.kit.o.cmd

else

KDIR = /lib/modules/$(shell uname -r)/build
CFLAGS = -O2 -fno-pie -mcmodel=kernel -mno-red-zone -mgeneral-regs-only -fcf-protection=none \
	-fno-asynchronous-unwind-tables -fno-jump-tables

legoprof.ko: FORCE
	$(MAKE) -C ../.. O=ports/linux/obj CFLAGS='$(CFLAGS)'
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

.PHONY: FORCE

endif
