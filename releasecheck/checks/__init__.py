"""What every exchange is held to, whichever row sent it."""
