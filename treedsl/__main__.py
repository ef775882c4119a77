"""`python -m treedsl` is the `treedsl` command."""

from treedsl.cli import main

if __name__ == "__main__":
    main()
