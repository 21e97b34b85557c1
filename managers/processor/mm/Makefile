obj-y += fault.o sys_memory.o vma.o
