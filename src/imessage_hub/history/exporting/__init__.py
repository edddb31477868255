"""Writing conversations to a folder, so that running it again loses nothing that an earlier run saved."""
