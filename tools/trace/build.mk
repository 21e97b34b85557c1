# The trace tool, for `make install`. legoprof has the recipe, since in a source tree it builds the
# tool by itself.

cmd_trace_tool = HOSTCC=$(call quote,$(HOSTCC)) PYTHONPATH=$(srctree)/tools $(PYTHON) -B -c \
	'import pathlib; from legoprof.trace import tool; tool.build(pathlib.Path("$@"))'
lego-trace: $(wildcard $(addprefix $(srctree)/,tools/trace/*.[ch] lib/*.c include/lib/*.h \
	include/lego/rpc/wire.h tools/legoprof/trace/tool.py)) FORCE
	$(call if_changed,trace_tool,HOSTCC)
clean-files += lego-trace
