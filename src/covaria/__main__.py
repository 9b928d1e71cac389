"""`python -m covaria`."""

from covaria.cli import main

main()
