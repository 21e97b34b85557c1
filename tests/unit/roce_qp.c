#include "unit.h"

#include "roce_link.h"

#define MESSAGES 240
#define LONGEST 13000

static u8 source[REGION_SIZE + MESSAGES], sink[2][REGION_SIZE];

static void run_until_idle(void)
{
	for (int steps = 0; step(); steps++)
		assert_true(steps < 1000000);
}

static void fill_source(void)
{
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = random_u64() | 1;
}

static void post(int end, struct roce_work work)
{
	work.key = work.key ?: REGION_KEY;
	work.address += REGION_ADDRESS;
	assert_true(roce_post(&ends[end].qp, &work));
}

static u32 length_of(u32 message)
{
	static const u32 edges[] = { 0, 1, 3, 1023, 1024, 1025, 4096, 4097, 8192 };

	return message % 2 ? edges[message / 2 % ARRAY_SIZE(edges)] : message * 7919 % LONGEST;
}

static void check_arrival(struct end *end)
{
	u32 message = end->arrived;
	bool is_send = message % 3 == 0;

	assert_int_equal(end->arrival.immediate, message);
	assert_int_equal(end->arrival.length, length_of(message));
	assert_int_equal(end->arrival.operation, is_send ? ROCE_SEND : ROCE_WRITE);
	assert_memory_equal(is_send ? end->arrival.buffer : end->memory, source + message,
			    length_of(message));
	if (random_below(8))
		roce_post_receive(&end->qp, sink[end - ends], LONGEST);
}

/* Both ends send at once; READs of memory that never changes go between the other messages. */
static void exchange(u32 mtu, const u64 *percent)
{
	static u8 fetched[2][MESSAGES / 4][LONGEST];
	u32 posted[2] = { 0 };

	connect_ends(mtu, ROCE_PSN_MASK - random_below(300), random_u64());
	memcpy(fault_percent, percent, sizeof(fault_percent));
	memset(fetched, 0, sizeof(fetched));
	on_arrival = check_arrival;
	for (int end = 0; end < 2; end++)
		memcpy(ends[end].memory + LONGEST, source, REGION_SIZE - LONGEST);
	for (int steps = 0; step() || posted[0] + posted[1] < 2 * MESSAGES; steps++) {
		int end = random_below(2);

		assert_true(steps < 1000000);
		if (ends[end].qp.responder.oldest == ends[end].qp.responder.free)
			roce_post_receive(&ends[end].qp, sink[end], LONGEST);
		for (int burst = random_below(4);
		     burst && posted[end] < MESSAGES && posted[end] - ends[!end].arrived < 40;
		     burst--) {
			u32 n = posted[end]++;

			post(end, (struct roce_work){ .operation = n % 3 ? ROCE_WRITE : ROCE_SEND,
						      .has_immediate = true,
						      .immediate = n,
						      .buffer = source + n,
						      .length = length_of(n) });
			if (n % 4 == 0)
				post(end, (struct roce_work){ .operation = ROCE_READ,
							      .signalled = true,
							      .buffer = fetched[end][n / 4],
							      .length = length_of(n / 4),
							      .address = LONGEST + n });
		}
	}
	for (int end = 0; end < 2; end++) {
		assert_int_equal(ends[end].qp.failure, ROCE_WORKING);
		assert_int_equal(ends[end].arrived, MESSAGES);
		assert_int_equal(ends[end].completed, MESSAGES / 4);
		assert_true(ends[end].qp.counters.rnr_received > 0);
		for (u32 n = 0; n < MESSAGES; n += 4)
			assert_memory_equal(fetched[end][n / 4], source + n, length_of(n / 4));
	}
}

static void messages_arrive_once_and_in_order_on_any_link(void **state)
{
	static const u64 links[][LINK_FAULTS] = {
		{ 0 },		 { 10 },	 { 0, 10 },	    { 0, 0, 10 },
		{ 0, 0, 0, 10 }, { 1, 1, 1, 1 }, { 10, 10, 10, 10 }
	};

	fill_source();
	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		exchange(1024, links[i]);
		exchange(4096, links[i]);
		for (int fault = 0; fault < LINK_FAULTS; fault++)
			assert_int_equal(ends[0].faults.injected[fault] > 0, links[i][fault] > 0);
	}
}

static void a_clean_link_repeats_nothing_and_needs_few_acks(void **state)
{
	connect_ends(1024, 0, 1);
	for (int i = 0; i < 70; i++) {
		post(0,
		     (struct roce_work){ .operation = ROCE_WRITE, .buffer = source, .length = 8 });
		step();
		now = 1;
	}
	run_until_idle();
	assert_true(roce_all_acknowledged(&ends[0].qp));
	assert_int_equal(ends[0].qp.counters.retransmitted + ends[0].qp.counters.timeouts, 0);
	assert_int_equal(ends[0].qp.counters.ack_probes, 1);
	assert_int_equal(ends[1].qp.counters.packets_sent, 70 / ROCE_ACK_EVERY + 1);

	/* Work that comes just as a probe is due asks in its place. */
	for (int i = 0; i < 5; i++) {
		post(0,
		     (struct roce_work){ .operation = ROCE_WRITE, .buffer = source, .length = 8 });
		step();
	}
	run_until_idle();
	assert_int_equal(ends[0].qp.counters.retransmitted + ends[0].qp.counters.timeouts, 0);
}

static void a_gap_gets_one_nak(void **state)
{
	connect_ends(1024, 0, 1);
	post(0, (struct roce_work){ .operation = ROCE_WRITE, .buffer = source, .length = 5000 });
	roce_progress(&ends[0].qp, now);
	assert_int_equal(ends[1].nr_frames, 5);
	ends[1].inbox[1].size = 0;
	run_until_idle();
	assert_int_equal(ends[1].qp.counters.naks_sent, 1);
	assert_int_equal(ends[0].qp.counters.retransmitted, 4);
	assert_int_equal(ends[0].qp.counters.timeouts, 0);
}

static void expect_refusal(u8 operation, u32 key, u64 offset, u32 length, u32 rights)
{
	static const u8 zeros[REGION_SIZE];

	connect_ends(1024, 0, 1);
	ends[1].qp.regions[0].rights = rights;
	memcpy(sink[0], source, REGION_SIZE);
	post(0, (struct roce_work){ .operation = operation,
				    .signalled = true,
				    .buffer = sink[0],
				    .length = length,
				    .key = key,
				    .address = offset });
	run_until_idle();
	assert_int_equal(ends[0].qp.failure, ROCE_PEER_DENIED_ACCESS);
	assert_int_equal(ends[1].qp.failure, ROCE_PEER_BAD_ACCESS);
	assert_int_equal(ends[0].completed, 0);
	assert_memory_equal(ends[1].memory, zeros, REGION_SIZE);
	assert_memory_equal(sink[0], source, REGION_SIZE);
}

static void a_wrong_key_range_or_right_gets_a_nak_and_touches_nothing(void **state)
{
	u32 both = ROCE_MAY_READ | ROCE_MAY_WRITE;

	fill_source();
	for (u8 operation = ROCE_WRITE; operation <= ROCE_READ; operation++) {
		expect_refusal(operation, REGION_KEY + 1, 0, 8, both);
		expect_refusal(operation, REGION_KEY, -1, 8, both);
		expect_refusal(operation, REGION_KEY, REGION_SIZE - 4999, 5000, both);
		expect_refusal(operation, REGION_KEY, -REGION_ADDRESS - 4, 8, both);
		expect_refusal(operation, REGION_KEY, 0, 8,
			       operation == ROCE_READ ? ROCE_MAY_WRITE : ROCE_MAY_READ);
	}
}

static void a_key_is_checked_for_every_packet(void **state)
{
	fill_source();
	connect_ends(1024, 0, 1);
	post(0, (struct roce_work){ .operation = ROCE_WRITE, .buffer = source, .length = 2048 });
	roce_progress(&ends[0].qp, now);
	take_frame(&ends[1], ends[1].inbox[0].bytes, ends[1].inbox[0].size);
	ends[1].qp.regions[0].rights = 0;
	run_until_idle();
	assert_int_equal(ends[0].qp.failure, ROCE_PEER_DENIED_ACCESS);
	assert_true(ends[1].memory[1023] && !ends[1].memory[1024]);
}

static void unequal_mtus_and_long_sends_are_invalid(void **state)
{
	for (int long_send = 0; long_send < 2; long_send++) {
		connect_ends(1024, 0, 1);
		ends[1].qp.mtu = long_send ? 1024 : 4096;
		roce_post_receive(&ends[1].qp, sink[1], long_send ? 2999 : 3000);
		post(0, (struct roce_work){
				.operation = ROCE_SEND, .buffer = source, .length = 3000 });
		run_until_idle();
		assert_int_equal(ends[0].qp.failure, ROCE_PEER_REFUSED);
		assert_int_equal(ends[1].arrived, 0);
	}
}

static void silence_and_endless_rnr_fail_in_bounded_time(void **state)
{
	for (int cut = 0; cut < 2; cut++) {
		connect_ends(1024, 0, 1);
		fault_percent[LINK_DROP] = 100 * cut;
		post(0,
		     (struct roce_work){ .operation = ROCE_SEND, .buffer = source, .length = 8 });
		run_until_idle();
		assert_int_equal(ends[0].qp.failure, cut ? ROCE_PEER_SILENT : ROCE_PEER_NOT_READY);
		assert_in_range(now / TICKS_PER_MS, PEER_TIMEOUT_MS, PEER_TIMEOUT_MS + 300);
		assert_false(
			roce_post(&ends[0].qp, &(struct roce_work){ .operation = ROCE_WRITE }));
	}
}

UNIT_MAIN(CASE(messages_arrive_once_and_in_order_on_any_link),
	  CASE(a_clean_link_repeats_nothing_and_needs_few_acks), CASE(a_gap_gets_one_nak),
	  CASE(a_wrong_key_range_or_right_gets_a_nak_and_touches_nothing),
	  CASE(a_key_is_checked_for_every_packet), CASE(unequal_mtus_and_long_sends_are_invalid),
	  CASE(silence_and_endless_rnr_fail_in_bounded_time))
