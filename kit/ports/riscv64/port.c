/*
 * A whole kernel for QEMU's virt board: one hart, no threads and no allocator. It runs the lines
 * that come from the UART, up to an empty one, and then prints the closing reports.
 */
#include <lego/kit.h>

#define UART ((volatile u8 *)0x10000000)
#define UART_STATUS UART[5]
#define UART_HAS_INPUT 0x01
#define UART_HAS_ROOM 0x20
#define MTIMECMP (*(volatile u64 *)0x2004000)
#define MTIME (*(volatile u64 *)0x200bff8)
#define TIMER_KHZ 10000
#define FINISHER (*(volatile u32 *)0x100000)
#define FINISH_PASS 0x5555
#define FINISH_FAIL 0x13333 /* with status 1 */
#define MSTATUS_MIE 0x8
#define MIE_MTIE 0x80

struct regs {
	unsigned long pc;
};

extern const struct symbol symbols[]; /* by rising address, up to one without a name */

static char arena[256 * 1024];

int port_nr_cpus(void)
{
	return 1;
}

int port_cpu_id(void)
{
	return 0;
}

void port_on_each_cpu(void (*function)(void *argument), void *argument)
{
	unsigned long flags = port_irq_save();

	function(argument);
	port_irq_restore(flags);
}

u64 port_ticks(void)
{
	return MTIME + 1;
}

u64 port_ticks_khz(void)
{
	return TIMER_KHZ;
}

unsigned long port_irq_save(void)
{
	unsigned long status;

	__asm__ volatile("csrrc %0, mstatus, %1" : "=r"(status) : "r"(MSTATUS_MIE) : "memory");
	return status & MSTATUS_MIE;
}

void port_irq_restore(unsigned long flags)
{
	__asm__ volatile("csrs mstatus, %0" : : "r"(flags) : "memory");
}

void *port_alloc(size_t size)
{
	return profile_arena_alloc(size);
}

void port_free(void *memory)
{
	profile_arena_free(memory);
}

void port_write_line(const char *line)
{
	do {
		while (!(UART_STATUS & UART_HAS_ROOM))
			;
		*UART = *line ?: '\n';
	} while (*line++);
}

int port_task_id(void)
{
	return 1;
}

const char *port_task_name(void)
{
	return "main";
}

u64 *port_task_words(void)
{
	static u64 words[PORT_TASK_WORDS];

	return words;
}

int port_timer_init(void)
{
	return 0;
}

void port_timer_start(u64 deadline)
{
	MTIMECMP = deadline - 1;
}

void port_timer_stop(void)
{
	MTIMECMP = U64_MAX;
}

unsigned long port_regs_ip(const port_regs_t *regs)
{
	return ((const struct regs *)regs)->pc;
}

bool port_symbol(unsigned long address, struct symbol *symbol)
{
	for (const struct symbol *each = symbols; each->name; each++) {
		if (address - each->start < each->size) {
			*symbol = *each;
			return true;
		}
	}
	return false;
}

static __attribute__((interrupt("machine"), aligned(4))) void trap(void)
{
	struct regs regs;
	long cause;

	__asm__ volatile("csrr %0, mepc; csrr %1, mcause" : "=r"(regs.pc), "=r"(cause));
	if (cause >= 0) {
		port_write_line("error: an exception");
		FINISHER = FINISH_FAIL;
	}
	port_timer_stop();
	profile_timer_expired(&regs);
}

/* A line that is too long comes cut, and profile_kit_command() still refuses it. */
static bool read_line(char *line, size_t size)
{
	size_t length = 0;

	for (;;) {
		while (!(UART_STATUS & UART_HAS_INPUT))
			;
		line[length] = *UART;
		if (line[length] == '\n' || line[length] == '\r')
			break;
		length += length < size - 1;
	}
	line[length] = 0;
	return length;
}

int main(void)
{
	static char line[512];
	int status;

	port_timer_stop();
	__asm__ volatile("csrw mtvec, %0; csrs mie, %1" : : "r"(trap), "r"(MIE_MTIE));
	port_irq_restore(MSTATUS_MIE);
	profile_arena_init(arena, sizeof(arena));
	profile_kit_header("riscv64");
	status = profile_kit_init();
	while (read_line(line, sizeof(line)))
		status |= profile_kit_command(line);
	status |= profile_kit_finish();
	FINISHER = status ? FINISH_FAIL : FINISH_PASS;
	return 0;
}
