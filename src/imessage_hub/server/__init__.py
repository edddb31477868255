"""One port for MCP, REST, OAuth and the console."""
