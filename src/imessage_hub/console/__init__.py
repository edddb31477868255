"""The pages: the owner's console, login, and OAuth approval."""
