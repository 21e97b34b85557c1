/*
 * Put before each file of a program that expects to run once, so that one process can run it again
 * and again. Its variables get sections of their own, and what it opens or allocates is noted.
 */
#ifndef TESTS_FUZZ_RESTARTABLE_H
#define TESTS_FUZZ_RESTARTABLE_H

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

int program_main(int argc, char **argv);
__attribute__((__noreturn__)) void program_exit(int status);
int program_open(const char *path, int flags);
void *program_realloc(void *memory, size_t size);
void *program_calloc(size_t count, size_t size);
void program_free(void *memory);

#define main program_main
#define exit program_exit
#define open(path, flags) program_open(path, flags)
#define realloc program_realloc
#define calloc program_calloc
#define free program_free
#define setvbuf(stream, buffer, ...) ((void)(buffer)) /* a stream in memory has its own */

#pragma clang section bss = "program_bss" data = "program_data"

#endif
