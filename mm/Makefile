obj-y += page_alloc.o panic_alloc.o slab.o
