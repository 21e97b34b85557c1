"""The formats of `legoprof export`. Each module here is found by itself, under its name, and has

    def write(args: argparse.Namespace, out: BinaryIO) -> None

`args.run` is RUN, `args.node` a node's number or None, and `args.output` the path that the file
will have. `out` can seek. The file appears only if `write` returns.
"""
