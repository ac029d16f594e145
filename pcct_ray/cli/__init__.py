"""Arguments and messages. The engine is imported only by the commands that need it."""
