"""`python -m sapwood` is the `sapwood` command."""

from sapwood.cli._app import main

if __name__ == "__main__":
    main()
