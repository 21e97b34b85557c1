/* Routes ISA interrupts through the I/O APICs; the 8259s stay masked. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/pgtable.h>
#include <lego/spinlock.h>

#define REG_VERSION 1
#define REG_REDIRECTION(pin) (0x10 + 2 * (pin))
#define ACTIVE_LOW 0x2000
#define MASKED 0x10000
#define ACPI_POLARITY_LOW 3

struct ioapic {
	u32 select, unused[3], window;
};

static DEFINE_SPINLOCK(ioapic_lock);
static u32 nr_pins[MAX_IOAPICS];

static volatile struct ioapic *select_register(int index, u32 reg)
{
	volatile struct ioapic *ioapic = phys_to_virt(acpi.ioapics[index].address);

	ioapic->select = reg;
	return ioapic;
}

static bool write_entry(u32 line, u32 low, u32 high)
{
	for (int index = 0; index < acpi.nr_ioapics; index++) {
		u32 pin = line - acpi.ioapics[index].first_line;
		unsigned long flags;

		if (pin >= nr_pins[index])
			continue;
		spin_lock_irqsave(&ioapic_lock, flags);
		select_register(index, REG_REDIRECTION(pin) + 1)->window = high;
		select_register(index, REG_REDIRECTION(pin))->window = low;
		spin_unlock_irqrestore(&ioapic_lock, flags);
		return true;
	}
	return false;
}

void ioapic_init(void)
{
	/* The firmware's 18 Hz tick would keep an emulator busy: make the PIT run out once. */
	outb(0x30, 0x43);
	outb(1, 0x40);
	outb(0, 0x40);
	for (int index = 0; index < acpi.nr_ioapics; index++) {
		nr_pins[index] = (select_register(index, REG_VERSION)->window >> 16 & 0xff) + 1;
		for (u32 pin = 0; pin < nr_pins[index]; pin++)
			write_entry(acpi.ioapics[index].first_line + pin, MASKED, 0);
	}
}

bool ioapic_route_isa(int isa_irq, int cpu, u32 delivery)
{
	bool active_low = (acpi.isa[isa_irq].flags & 3) == ACPI_POLARITY_LOW;

	return write_entry(acpi.isa[isa_irq].line, delivery | (active_low ? ACTIVE_LOW : 0),
			   cpu_apic_id[cpu] << 24);
}

void ioapic_mask_isa(int isa_irq)
{
	write_entry(acpi.isa[isa_irq].line, MASKED, 0);
}
