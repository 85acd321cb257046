"""A server's bytes, read as a reply. Pure, and no input makes it raise."""

from releasecheck.wire.chat import read_reply
from releasecheck.wire.reply import Piece, Reply, ServerError, Token, ToolCall, Usage

__all__ = ["Piece", "Reply", "ServerError", "Token", "ToolCall", "Usage", "read_reply"]
