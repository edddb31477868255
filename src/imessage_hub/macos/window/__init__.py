"""Driving the Messages window through Accessibility, for what AppleScript cannot do."""
