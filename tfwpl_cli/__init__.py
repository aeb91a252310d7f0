"""The `tfwpl` command: parsing and printing. It is outside `tfwpl` so that --help is instant."""
