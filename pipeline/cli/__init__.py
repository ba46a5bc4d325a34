"""The `wardflow` command. Heavy libraries are imported inside commands, so `--help` is quick."""
