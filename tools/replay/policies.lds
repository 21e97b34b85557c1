/* The policies' own variables, of which each cache of a replay has a copy. */
SECTIONS {
	.policy_state : {
		policy_state_start = .;
		*policy_*.o(.data .data.rel .data.rel.local .bss COMMON)
		policy_state_end = .;
	}
} INSERT BEFORE .data;
