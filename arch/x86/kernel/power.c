#include <asm/acpi.h>
#include <asm/processor.h>
#include <asm/serial.h>
#include <asm/setup.h>
#include <lego/node.h>
#include <lego/printk.h>

#define QEMU_EXIT_PORT 0xf4
#define PM1_SCI_EN 1
#define PM1_SLEEP_BITS 0x3c00
#define PM1_SLEEP(type) (((type)&7) << 10 | 0x2000)
#define REDUCED_SLEEP(type) (((type)&7) << 2 | 0x20)
#define TIMEOUT_TICKS (1ULL << 33) /* some seconds; the clock may not be calibrated */

/* Until it is asked to, a BIOS keeps the power registers to itself. */
static void enter_acpi_mode(void)
{
	u64 start = rdtsc();

	if (!acpi.smi_port || !acpi.smi_enable_acpi || !acpi.pm1_control[0].address ||
	    acpi_read(&acpi.pm1_control[0], 2) & PM1_SCI_EN)
		return;
	outb(acpi.smi_enable_acpi, acpi.smi_port);
	while (!(acpi_read(&acpi.pm1_control[0], 2) & PM1_SCI_EN) &&
	       rdtsc() - start < TIMEOUT_TICKS)
		cpu_relax();
}

static void enter_s5(void)
{
	enter_acpi_mode();
	if (acpi.sleep_control.address)
		acpi_write(&acpi.sleep_control, 1, REDUCED_SLEEP(acpi.off_type[0]));
	for (int i = 0; i < 2; i++) {
		const struct acpi_register *control = &acpi.pm1_control[i];

		if (control->address)
			acpi_write(control, 2,
				   (acpi_read(control, 2) & ~PM1_SLEEP_BITS) |
					   PM1_SLEEP(acpi.off_type[i]));
	}
}

void machine_power_off(int status)
{
	local_irq_disable();
	if (simulated())
		sim_call(sim_do_stop_others, 0, 0, 0, 0);
	serial_flush(SERIAL_CONSOLE);
	if (status && under_hypervisor() && boot_info.loader == LOADER_PVH)
		outl(status, QEMU_EXIT_PORT);
	if (acpi.has_off_state)
		enter_s5();
	else
		pr_emerg(
			"The firmware offers no way to cut the power. It is safe to switch off.\n");
	halt_forever();
}
