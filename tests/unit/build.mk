# One cmocka program for each .c file here, linked with the portable code, under ASan and UBSan.

unit-cflags := -std=gnu11 -O1 -g -Wall -Wextra -Wno-unused-parameter -Werror -fno-strict-aliasing \
	-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-I$(srctree)/include -I$(srctree)/arch/x86/include

in-source = $(patsubst $(srctree)/%,%,$(sort $(wildcard $(srctree)/$1)))
# string.c would replace the C library's functions, which the sanitizers watch.
unit-library := $(filter-out lib/string.c,$(call in-source,lib/*.c)) $(call in-source,net/rpc_echo.c) \
	$(call in-source,arch/x86/lib/*.c) $(call in-source,net/roce/protocol/*.c)
unit-sources := $(call in-source,tests/unit/*.c)

$(foreach source,$(unit-sources),$(eval $(call program,obj/$(source:.c=),\
	$(source) $(unit-library),$(unit-cflags),-lcmocka -lm,unit)))

.PHONY: unit-tests
unit-tests: $(addprefix obj/,$(unit-sources:.c=))
	@:
