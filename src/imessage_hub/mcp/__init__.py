"""The tools and resources, on the MCP SDK's transports."""
