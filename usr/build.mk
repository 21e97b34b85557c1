# The sample programs: static Linux executables, which run on the host as they do on legoprof.

sample-cflags := -std=gnu11 -O2 -g -Wall -Wextra -fno-omit-frame-pointer -pthread
samples := scan random stride hashtable churn trickle

$(foreach name,$(samples),$(eval $(call program,usr/$(name),usr/$(name).c usr/sample.c \
	lib/text.c,$(sample-cflags) -I$(srctree)/include,-static,samples)))

.PHONY: samples
samples: $(addprefix usr/,$(samples))
	@:
all: samples
