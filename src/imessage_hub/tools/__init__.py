"""The operations that MCP and the CLI share, with their JSON shapes. Imports no MCP library."""
