"""The soak test: boots that use every profiler at random, and the checks on what they leave."""
