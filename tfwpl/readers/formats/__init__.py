"""Table formats, one a file. Each fills a `Table` with its columns' names and its rows."""
