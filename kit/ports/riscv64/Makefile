# The kit on a bare riscv64 hart. `make run` boots it in QEMU, and runs COMMANDS.

KIT = ../..
CROSS_COMPILE = riscv64-linux-gnu-
# Without relaxation the code does not depend on where the data lies.
CFLAGS = -O2 -march=rv64imac_zicsr -mabi=lp64 -mcmodel=medany -mno-relax -fno-pie \
	-fno-optimize-sibling-calls -fno-asynchronous-unwind-tables
COMMANDS = spans 100;split 200;bench wait

link = $(CROSS_COMPILE)gcc $(CFLAGS) -Wall -ffreestanding -fno-omit-frame-pointer -nostdlib \
	-static -Wl,--build-id=none,--no-warn-rwx-segments -I$(KIT)/include -include $(KIT)/config.h -L$(KIT) \
	-T kernel.lds -o $@ start.S port.c $(KIT)/example.c obj/profile.o obj/symbols.c
table = echo 'const struct symbol symbols[] = {'; $1; echo '{ 0 } };'

# Linked twice: the first time shows where the functions lie.
kernel: FORCE
	$(MAKE) -C $(KIT) O=ports/riscv64/obj CROSS_COMPILE=$(CROSS_COMPILE) CFLAGS='$(CFLAGS)'
	{ echo '#include <lib/format.h>'; $(call table,:); } >obj/symbols.c
	$(link)
	{ echo '#include <lib/format.h>'; $(call table,$(CROSS_COMPILE)nm -nS $@ | \
		sed -n 's/^\(\w*\) \(\w*\) [tTW] \(.*\)/{ "\3"$(comma) 0x\1$(comma) 0x\2 }$(comma)/p'); \
	} >obj/symbols.c
	$(link)

comma = ,

run: kernel
	echo '$(COMMANDS);' | tr ';' '\n' | qemu-system-riscv64 -M virt -bios none -display none \
		-serial stdio -icount shift=0 -kernel kernel

.PHONY: run FORCE
