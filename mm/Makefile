obj-y += page_alloc.o slab.o
