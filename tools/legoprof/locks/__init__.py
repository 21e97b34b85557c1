"""Lock logs, ours and Nanos's: reading them, and adding them up by lock, caller and thread."""
