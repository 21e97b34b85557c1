"""`legoprof export`: a run's recordings, in the formats of other tools."""
