"""A run's page references: what any other pcache or link would have made of them."""
