#include <asm/acpi.h>
#include <asm/processor.h>
#include <asm/setup.h>
#include <lego/node.h>

#define QEMU_EXIT_PORT 0xf4
#define SLEEP_ENABLE 0x2000

void machine_power_off(int status)
{
	local_irq_disable();
	if (status && under_hypervisor())
		outl(status, QEMU_EXIT_PORT);
	if (acpi.pm1_control_port)
		outw(acpi.sleep_type_off << 10 | SLEEP_ENABLE, acpi.pm1_control_port);
	halt_forever();
}
