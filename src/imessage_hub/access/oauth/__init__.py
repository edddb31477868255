"""The OAuth authorization server, on Authlib."""
