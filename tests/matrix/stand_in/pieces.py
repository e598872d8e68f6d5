"""How the stand-in cuts text for a stream."""


def pieces(text: str) -> list[str]:
    """Cut text in two, so that whoever reads the stream has to join it."""
    return [piece for piece in (text[:5], text[5:]) if piece]
