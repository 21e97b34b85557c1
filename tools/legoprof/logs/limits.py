"""How much the reader takes. These bound its time and memory; Documentation/report.md has them."""

MAX_LOG_BYTES = 1 << 30  # one log, after unpacking
MAX_LINE_CHARS = 8192  # a longer line is no kernel message, and is passed over
MAX_NUMBERS = 1_000_000  # kept from one RUN or RUNS; repeats of a table do not count
MAX_TABLE_ROWS = 20_000
MAX_COLUMNS = 32
MAX_BOOTS = 1000
MAX_NODES = 64  # in one log
MAX_TABLES = 200  # different ones, on one node
MAX_PRINTINGS = 64  # of one table in one boot; older ones are dropped
MAX_REMARKS = 20  # problems, notes or error lines kept for one table or node
MAX_COMMANDS = 100  # programs, or other commands, kept as the record of one node's work
MAX_SETTINGS = 2000  # header fields, or config symbols, of one node
