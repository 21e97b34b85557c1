"""Launching a cluster of QEMU machines.

    from legoprof.cluster.launch import run_cluster
    from legoprof.cluster.options import RunOptions

    result = run_cluster(RunOptions(kernel=image, commands=["bench floor"], quiet=True)).check()
    text = result.logs["processor"].read_text()
"""
