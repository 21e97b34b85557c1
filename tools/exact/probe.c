/* Records a probed function's calls in the kernel's own profile point, at no cost to the guest. */
#include <lib/histogram.h>

#include "guest.h"
#include "thread.h"

#define POINT_OFF U64_MAX

static u64 *counter(u64 point, u64 member)
{
	return &guest(u64,
		      guest_per_cpu(guest(u64, point + layout.point_counts), now.cpu) + member);
}

static u64 *covered_ticks(void)
{
	return &guest(u64, guest_per_cpu(layout.covered_ticks, now.cpu));
}

void probe_enter(struct frame *frame)
{
	u64 point = frame->function->point;

	if (guest(u64, point + layout.point_since) == POINT_OFF)
		return;
	++*counter(point, layout.counts_begun);
	frame->is_probed = true;
	frame->covered = *covered_ticks();
}

/* As profile_span_close() and profile_point_record_rare() do. */
void probe_leave(const struct frame *frame, u64 ticks)
{
	u64 point = frame->function->point, self;

	/* The run has ended, and with it the tables. */
	if (now.cpu < 0)
		return;
	self = ticks - (*covered_ticks() - frame->covered);
	*covered_ticks() += self;
	if (frame->began < guest(u64, point + layout.point_since)) {
		++*counter(point, layout.counts_cut);
		*counter(point, layout.counts_stale) +=
			frame->began < guest(u64, point + layout.point_reset_at);
		return;
	}
	*counter(point, layout.counts_self) += self;
	histogram_add((struct histogram *)counter(point, layout.counts_ticks), ticks);
}
