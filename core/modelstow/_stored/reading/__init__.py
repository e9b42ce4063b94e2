"""Reading a stored model: from its manifest to checked bytes in memory."""
