/* What an exec maps: a program and, unless it is static, the dynamic linker. */
#ifndef MANAGERS_PROCESSOR_PROC_IMAGE_H
#define MANAGERS_PROCESSOR_PROC_IMAGE_H

#include "programs.h"

struct binary {
	struct inode *inode; /* NULL if there is none */
	u64 size;
	char *head; /* its first page */
	long head_size;
	struct elf_program elf;
};

struct image {
	struct binary program, interpreter;
};

unsigned long image_stack_size(void);

/* Into the calling thread's empty address space. Also sets its first registers. */
int image_load(const struct image *image, const char *path, const struct exec_request *request);

#endif
