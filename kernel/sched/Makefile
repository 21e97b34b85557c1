obj-y += core.o thread.o
