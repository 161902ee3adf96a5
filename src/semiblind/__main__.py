"""`python -m semiblind` is the `semiblind` command."""

from semiblind.cli.main import main

main()
