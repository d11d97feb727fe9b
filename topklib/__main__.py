"""`python -m topklib` is the `topklib` command."""

from topklib.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
