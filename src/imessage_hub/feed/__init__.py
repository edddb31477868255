"""Changes: the watcher, its journal and webhooks."""
