# Builds profile.o, the whole kit as one object, with your kernel's compiler and flags:
#
#	make CROSS_COMPILE=riscv64-linux-gnu- CFLAGS='-O2 -mcmodel=medany -fno-pie'
#
# Link it with your port, and put sections.lds into your linker script. README.md has the rest.

include sources.mk

CC = $(CROSS_COMPILE)gcc
OBJCOPY = $(CROSS_COMPILE)objcopy
CFLAGS = -O2
O = obj

options := $(shell sed -n 's/^.define CONFIG_PROFILING_\([A-Z_]*\) 1.*/\1/p' config.h)
objects := $(patsubst %.c,$(O)/%.o,$(call kit-sources,$(options)) $(kit-own) lib/string.c)
flags = -std=gnu11 -ffreestanding -fno-strict-aliasing -fno-stack-protector \
	-fno-omit-frame-pointer -Iinclude -include config.h -Wall $(CFLAGS)

# The string functions stay private, so that they cannot clash with your kernel's.
private := memcpy memmove memset memcmp strlen strnlen strcmp strncmp strchr

$(O)/profile.o: $(objects)
	$(CC) $(CFLAGS) -nostdlib -r -o $@ $^
	$(OBJCOPY) $(addprefix -L ,$(private)) $@

$(O)/%.o: %.c $(O)/flags
	@mkdir -p $(@D)
	$(CC) $(flags) -MMD -MP -c -o $@ $<

$(O)/flags: FORCE
	@mkdir -p $(O)
	@echo '$(CC) $(flags)' | cmp -s - $@ || echo '$(CC) $(flags)' >$@

clean:
	rm -f $(objects) $(objects:.o=.d) $(O)/flags $(O)/profile.o

.PHONY: clean FORCE
.DELETE_ON_ERROR:
-include $(objects:.o=.d)
