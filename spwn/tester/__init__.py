"""`spwn test`: the real server's parts, in the command's own process, around a scratch clone and a scratch store."""
