"""The `sapwood` command. Its interface is the command line, and nothing here is for import."""
