"""The reordering ensemble: deal the rows, train members, select and combine."""
