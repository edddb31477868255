"""Acting on the Mac. The only room that starts a process."""
