"""A Debian Linux guest with Soft-RoCE: a peer, and a baseline, that this project did not write."""
