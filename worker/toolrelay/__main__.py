"""The entry point of `python -m toolrelay`."""

from toolrelay.cli import main

main()
