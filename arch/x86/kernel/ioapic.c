/* Routes ISA interrupts through the I/O APICs; the 8259s stay masked. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/pgtable.h>

#define REG_VERSION 1
#define REG_REDIRECTION(pin) (0x10 + 2 * (pin))
#define MAX_PINS 120U /* as many as the 8-bit register number can name */
#define ACTIVE_LOW 0x2000
#define MASKED 0x10000

struct ioapic {
	u32 select, unused[3], window;
};

static u32 nr_pins[MAX_IOAPICS];

static volatile struct ioapic *select_register(int index, u32 reg)
{
	volatile struct ioapic *ioapic = phys_to_virt(acpi.ioapics[index].address);

	ioapic->select = reg;
	return ioapic;
}

/* -1 if none has the line. */
static int ioapic_of(u32 line)
{
	for (int index = 0; index < acpi.nr_ioapics && line != ISA_IRQ_ABSENT; index++)
		if (line - acpi.ioapics[index].first_line < nr_pins[index])
			return index;
	return -1;
}

static void write_entry(int index, u32 line, u32 low, u32 high)
{
	u32 pin = line - acpi.ioapics[index].first_line;

	select_register(index, REG_REDIRECTION(pin) + 1)->window = high;
	select_register(index, REG_REDIRECTION(pin))->window = low;
}

void ioapic_init(void)
{
	for (int index = 0; index < acpi.nr_ioapics; index++) {
		u32 version = select_register(index, REG_VERSION)->window;

		nr_pins[index] = version == U32_MAX ? 0 : min((version >> 16 & 0xff) + 1, MAX_PINS);
		for (u32 pin = 0; pin < nr_pins[index]; pin++)
			write_entry(index, acpi.ioapics[index].first_line + pin, MASKED, 0);
	}
}

bool ioapic_reaches(int isa_irq, int cpu)
{
	return ioapic_of(acpi.isa[isa_irq].line) >= 0 && cpu_apic_id[cpu] <= LAST_XAPIC_ID;
}

bool ioapic_route_isa(int isa_irq, int cpu, u32 delivery)
{
	u32 line = acpi.isa[isa_irq].line;

	if (!ioapic_reaches(isa_irq, cpu))
		return false;
	write_entry(ioapic_of(line), line,
		    delivery | (acpi.isa[isa_irq].active_low ? ACTIVE_LOW : 0),
		    cpu_apic_id[cpu] << 24);
	return true;
}

void ioapic_mask_isa(int isa_irq)
{
	u32 line = acpi.isa[isa_irq].line;

	if (ioapic_of(line) >= 0)
		write_entry(ioapic_of(line), line, MASKED, 0);
}
