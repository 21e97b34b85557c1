#include <lego/rpc/echo.h>
#include <lego/rpc/rdma_check.h>
#include <lego/rpc/roce_rpc.h>
#include <lib/format.h>
#include <lib/string.h>

static const char *round_trip(struct rdma_check *check, enum roce_operation operation, u32 length,
			      u32 turn)
{
	/* A WRITE ends at the region's last byte; a SEND lands at its first. */
	u32 offset = operation == ROCE_WRITE ? ROCE_SCRATCH_SIZE - length : 0;

	memcpy(check->buffer, echo_pattern(turn), length);
	if (!check->operate(check, operation, offset, length))
		return "failed";
	memset(check->buffer, 0, length);
	if (!check->operate(check, ROCE_READ, offset, length))
		return "could not be read back";
	return memcmp(check->buffer, echo_pattern(turn), length) ? "came back changed" : NULL;
}

bool rdma_check_run(struct rdma_check *check)
{
	u32 mtu = check->mtu;
	u32 sizes[] = { 65,  66,      67,      68,	    mtu - 1,
			mtu, mtu + 1, 2 * mtu, 3 * mtu + 2, ROCE_SCRATCH_SIZE };

	for (u32 turn = 0; turn < 2 * ARRAY_SIZE(sizes); turn++) {
		const char *problem =
			round_trip(check, turn % 2 ? ROCE_SEND : ROCE_WRITE, sizes[turn / 2], turn);

		if (problem) {
			format(check->result, sizeof(check->result), "a %s of %u bytes %s",
			       turn % 2 ? "SEND" : "WRITE", sizes[turn / 2], problem);
			return false;
		}
	}
	format(check->result, sizeof(check->result),
	       "SEND, WRITE and READ agree at %zu sizes, path MTU %u", ARRAY_SIZE(sizes), mtu);
	return true;
}
