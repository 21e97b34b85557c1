/* The vDSO as a whole ELF file, written out here so that the build needs no second link. */
#define AT(label) (label - vdso_image)
#define LINUX_2_6_HASH 0x3ae75f6
#define SYS_CLOCK_GETTIME 228
#define REAL_CLOCKS 0x21      /* as bits: REALTIME, and its coarse form */
#define MONOTONIC_CLOCKS 0xd2 /* MONOTONIC, raw, coarse, and BOOTTIME */

.macro symbol name, start, end
	.long \name - .Lstrings
	.byte 0x12, 0 /* a global function */
	.short 1
	.quad AT(\start), \end - \start
.endm

.macro section type, flags, start, end, link, entry_size
	.long 0, \type
	.quad \flags, AT(\start), AT(\start), \end - \start
	.long \link, 0
	.quad 1, \entry_size
.endm

	.data
	.balign 64
	.globl vdso_image, vdso_clock
vdso_image:
	.byte 0x7f, 'E', 'L', 'F', 2, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0
	.short 3, 62 /* a shared object for x86-64 */
	.long 1
	.quad 0, AT(.Lheaders), AT(.Lsections)
	.long 0
	.short 64, 56, 2, 64, 4, 3
.Lheaders:
	.long 1, 5 /* PT_LOAD, to read and to run */
	.quad 0, 0, 0, 4096, 4096, 4096
	.long 2, 4 /* PT_DYNAMIC */
	.quad AT(.Ldynamic), AT(.Ldynamic), AT(.Ldynamic), .Lsections - .Ldynamic, .Lsections - .Ldynamic, 8
.Ldynamic:
	.quad 4, AT(.Lhash), 5, AT(.Lstrings), 6, AT(.Lsymbols), 10, .Lcode - .Lstrings, 11, 24
	.quad 14, .Lname - .Lstrings
	.quad 0x6ffffff0, AT(.Lversions), 0x6ffffffc, AT(.Ldefinitions), 0x6ffffffd, 2, 0, 0
.Lsections:
	.fill 64
	section 1, 6, .Lcode, .Lend, 0, 0
	section 11, 2, .Lsymbols, .Lhash, 3, 24
	section 3, 2, .Lstrings, .Lcode, 0, 0
vdso_clock:
.Lboot_ticks: .quad 0
.Lkhz: .quad 0
.Lboot_time: .quad 0
.Lsymbols:
	.fill 24
	symbol .Lclock_gettime_name, .Lclock_gettime, .Lgettimeofday
	symbol .Lgettimeofday_name, .Lgettimeofday, .Ltime
	symbol .Ltime_name, .Ltime, .Lend
.Lhash: /* one bucket, whose chain has them all */
	.long 1, 4, 1, 0, 2, 3, 0
.Lversions:
	.short 0, 2, 2, 2
.Ldefinitions:
	.short 1, 1, 1, 1
	.long 0, 20, 28, .Lname - .Lstrings, 0
	.short 1, 0, 2, 1
	.long LINUX_2_6_HASH, 20, 0, .Lversion - .Lstrings, 0
.Lstrings:
	.byte 0
.Lname: .asciz "linux-vdso.so.1"
.Lversion: .asciz "LINUX_2.6"
.Lclock_gettime_name: .asciz "__vdso_clock_gettime"
.Lgettimeofday_name: .asciz "__vdso_gettimeofday"
.Ltime_name: .asciz "__vdso_time"

/* Adds uptime_ns() to %r8, and gives the seconds in %rax and the nanoseconds in %rdx. */
.macro read_clock
	lfence
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
	sub .Lboot_ticks(%rip), %rax
	mov $1000000, %ecx
	mul %rcx
	mov .Lkhz(%rip), %rcx
	shr %rcx
	add %rcx, %rax
	adc $0, %rdx
	divq .Lkhz(%rip)
	add %r8, %rax
	xor %edx, %edx
	mov $1000000000, %ecx
	div %rcx
.endm

.Lcode:
.Lclock_gettime:
	mov .Lboot_time(%rip), %r8
	cmp $7, %edi
	ja 2f
	mov $REAL_CLOCKS, %eax
	bt %edi, %eax
	jc 1f
	xor %r8d, %r8d
	mov $MONOTONIC_CLOCKS, %eax
	bt %edi, %eax
	jnc 2f
1:	read_clock
	mov %rax, (%rsi)
	mov %rdx, 8(%rsi)
	xor %eax, %eax
	ret
2:	mov $SYS_CLOCK_GETTIME, %eax
	syscall
	ret

.Lgettimeofday:
	test %rdi, %rdi
	jz 1f
	mov .Lboot_time(%rip), %r8
	read_clock
	mov %rax, (%rdi)
	mov %edx, %eax
	xor %edx, %edx
	mov $1000, %ecx
	div %ecx
	mov %rax, 8(%rdi)
1:	test %rsi, %rsi
	jz 2f
	movq $0, (%rsi)
2:	xor %eax, %eax
	ret

.Ltime:
	mov .Lboot_time(%rip), %r8
	read_clock
	test %rdi, %rdi
	jz 1f
	mov %rax, (%rdi)
1:	ret
.Lend:
	.org vdso_image + 4096
