"""A server whose every text means something to a shell, a page, Markdown or XML."""

from tests.scripted import good_reply, response

KEY = "sk-report-7f3a9c1e"
MODEL = "tiny<i>|`x`'$(touch planted)'"
MARKUP = (
    "</pre></details><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
    "<style>*{display:none}</style>]]><!-- &amp; {{ 7*7 }} [link](x) ![image](x) **bold** @someone #1 a|b \\| c\n"
    "```\n# heading\n````\n~~~\n[[ATTACHMENT|x]] '; touch planted; ' $(touch planted) `touch planted` !! %s \\"
)
UNSEEN = "\x00\x08\x1b[2J\r\x7f\x85\u2028\u202e\ufffe\uffff"


def chat(fields):
    """Turn 1 says it all, so the failing second turn carries it back. That one's error echoes the key."""
    if len(fields["messages"]) > 1:
        return response({"error": {"message": f"{MARKUP[:40]} Bearer {KEY} {UNSEEN}{MARKUP}"}}, 500)
    return good_reply(fields, f"Paris é 東京 🙂 {MARKUP}{UNSEEN}")


ROUTES = {"/v1/models": response({"data": [{"id": MODEL, "owned_by": "llamacpp"}]})}
