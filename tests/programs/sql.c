/* Runs its argument as SQL on an SQLite database in memory, and prints the rows. */
#include "checks.h"

#include <sqlite3.h>

static int print_row(void *unused, int count, char **values, char **names)
{
	for (int i = 0; i < count; i++)
		printf("%s%c", values[i] ?: "", i + 1 < count ? '|' : '\n');
	return 0;
}

int main(int argc, char **argv)
{
	sqlite3 *database;
	char *error;

	CHECK(argc == 2 && sqlite3_open(":memory:", &database) == SQLITE_OK);
	if (sqlite3_exec(database, argv[1], print_row, NULL, &error) == SQLITE_OK)
		return 0;
	fprintf(stderr, "%s\n", error);
	return 1;
}
